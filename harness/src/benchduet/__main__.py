import sys

from benchduet.cli.main import main

sys.exit(main())
