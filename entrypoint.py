"""What the action's container runs."""

from aces_ci import process

process.set_up()  # before the imports, which it speeds up and which a signal may interrupt

from aces_ci.action import main  # noqa: E402

raise SystemExit(main())
