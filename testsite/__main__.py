"""Serve a test site until interrupted."""

import argparse
from typing import Any

from twisted.internet import reactor
from twisted.internet.error import CannotListenError

from testsite.server import Server
from testsite.sites import SITES, teashop

parser = argparse.ArgumentParser("python -m testsite", description=__doc__)
parser.add_argument("--site", choices=SITES, default="basic")
parser.add_argument("--port", type=int, default=0, help="default: a free one")
parser.add_argument("--latency", type=float, default=0.0, metavar="SECONDS")
parser.add_argument("--night", type=int, choices=(1, 2), help="of the teashop; default: 1")
args = parser.parse_args()
if args.night and args.site != "teashop":
    parser.error("only --site teashop has nights")

site = teashop(args.night) if args.night else SITES[args.site]()
site.latency = args.latency
try:
    print(f"Serving the {args.site} site at {Server(site, args.port).origin}/", flush=True)
except CannotListenError as error:
    parser.error(str(error))
running: Any = reactor
running.run()
