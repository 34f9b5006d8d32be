"""optireduce-run --exec python train.py --help"""

import sys

from optireduce_bench.original import main

sys.exit(main())
