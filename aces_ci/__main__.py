from aces_ci.cli import main

raise SystemExit(main())
