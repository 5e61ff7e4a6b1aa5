"""What the action's container runs."""

from aces_ci.action import main

raise SystemExit(main())
