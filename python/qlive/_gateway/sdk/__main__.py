import sys

from .worker import serve

serve(sys.argv[1])
