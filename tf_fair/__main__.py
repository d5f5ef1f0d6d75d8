import sys

from tf_fair.cli import main

sys.exit(main())
