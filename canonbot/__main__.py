from canonbot.cli import main

raise SystemExit(main())
