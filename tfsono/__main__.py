from tfsono.cli import main

raise SystemExit(main())
