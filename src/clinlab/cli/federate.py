"""`clinlab federate`."""

import argparse
from pathlib import Path
from urllib.parse import urlsplit

from clinlab.cli.study import make_parser, to_request
from clinlab.core.errors import ClinlabError

DEFAULT_PORT = 9092
_ROLES = """roles:
  keys    make the keys of sites and of a server
  site    run one site, by files (--folder) or over Flower (--server)
  server  run the server of a federation over Flower

A site and the server take the arguments of `clinlab ner`. ROLE --help says more."""


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="clinlab federate",
        description="Run the config of a `clinlab ner` simulation across real sites.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=_ROLES,
    )
    parser.add_argument("role", choices=["keys", "site", "server"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the arguments of that role")
    chosen = parser.parse_args(arguments)
    {"keys": _keys, "site": _site, "server": _server}[chosen.role](chosen.arguments)
    return 0


def _keys(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="clinlab federate keys",
        description="Give each name a folder with its own private key and the public keys of all the names.",
    )
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="+", metavar="NAME", help="a site's name, or server")
    parser.add_argument("--host", action="append", default=[], help="a name or address at which sites reach the server")
    options = parser.parse_intermixed_args(arguments)

    from clinlab.federation.deployment.keys import make_keys

    for name, fingerprint in make_keys(options.out, options.names, options.host).items():
        print(f"{options.out / name}  {fingerprint}")
    print("Each folder is for its owner alone.")


def _site(arguments: list[str]) -> None:
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("name", metavar="NAME", help="this site, as the config names it")
    transport = own.add_mutually_exclusive_group()
    transport.add_argument("--folder", type=Path, metavar="DIR", help="where parcels arrive and leave")
    transport.add_argument("--server", type=_address, metavar="HOST:PORT", help="the Flower server")
    own.add_argument("--watch", action="store_true", help="take turns until the end, not just one")
    own.add_argument("--parcel", type=Path, metavar="FILE", help="take this parcel, which may be outside the folder")
    own.add_argument("--keep", action="store_true", help="keep every parcel, for an audit")
    options = _parse("site", own, arguments)
    if not options.folder and (options.watch or options.parcel):
        raise ClinlabError("--watch and --parcel are for a federation by files. Add --folder DIR.")

    from clinlab.runs.federating import FederationCommand, FileTransport

    files = options.folder and FileTransport(options.folder, options.watch, options.parcel)
    FederationCommand(to_request("ner", options), options.name, options.keys).run_site(
        files or options.server, keep=options.keep
    )


def _server(arguments: list[str]) -> None:
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument(
        "--listen", type=_address, default=f"127.0.0.1:{DEFAULT_PORT}", metavar="HOST:PORT", help="default: %(default)s"
    )
    options = _parse("server", own, arguments)

    from clinlab.federation.deployment.keys import SERVER
    from clinlab.runs.federating import FederationCommand

    FederationCommand(to_request("ner", options), SERVER, options.keys).run_server(*options.listen)


def _parse(role: str, own: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    prog = f"clinlab federate {role}"
    own.add_argument(
        "--keys", type=Path, metavar="DIR", help="the folder of this site's or server's keys (default: keys/NAME)"
    )
    parser = argparse.ArgumentParser(prog=prog, parents=[own, make_parser("ner", prog)], add_help=False)
    return parser.parse_intermixed_args(arguments)


def _address(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(text if "//" in text else f"//{text}")
        if parts.hostname:
            return parts.hostname, DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}")
