"""usage: ts-attest [--key KEY] [--tsa URL] [--json] RUN
       ts-attest --witness [--json] RUN

Sign and timestamp a frozen plan before its run begins, or a bundle after it is sealed.
A plan's attestations go into RUN/attestations; a bundle's go beside the folder.

      --key KEY  sign with this SSH private key, or with the agent's key for this public key
      --tsa URL  get an RFC 3161 timestamp from this authority, which is sent only a hash
      --witness  after the run and before sealing: close for good the log of each witness that
                 the plan names, and keep it, signed, in RUN/attestations. Needs TS_WITNESS_TOKEN
      --json     print the result as one JSON object

No other host is contacted, and no attestation is ever replaced. Needs ssh-keygen and openssl.

example: ts-attest --key ~/.ssh/id_ed25519 run-004
"""

from ts_core import cli


def attest(args: cli.Args) -> int:
    operand = args.operand("RUN") or cli.misuse("name one RUN")
    folder = operand.rstrip("/") or "/"
    key, url = args.value("--key"), args.value("--tsa")
    if args.flag("--witness"):
        if key is not None or url is not None:
            cli.misuse("--witness goes alone: fetch the log, seal the run, and then sign the bundle")
        return fetch_logs(folder, args.flag("--json"))
    if not (key or url) or "" in (key, url):
        cli.misuse("give --key KEY, --tsa URL or both, or else --witness")
    if url and not url.lower().startswith(("http://", "https://")):
        cli.misuse("--tsa takes an http:// or https:// URL")

    from ts_attest import subjects

    done = subjects.attest(folder, key, url)
    if args.flag("--json"):
        cli.print_json(done._asdict())
        return 0
    if done.signature:
        print(cli.printable(f"{folder}: {done.subject} signed, in {done.signature}"))
    if done.timestamp:
        print(cli.printable(f"{folder}: {done.subject} timestamped {done.time}, in {done.timestamp}"))
    return 0


def fetch_logs(folder: str, as_json: bool) -> int:
    from ts_attest import witnesses

    fetched = witnesses.fetch_all(folder)
    if as_json:
        cli.print_json({"witnesses": [each._asdict() for each in fetched]})
    for each in [] if as_json else fetched:
        print(
            cli.printable(
                f"{folder}: {each.requests:,} request(s) witnessed by {each.witness}, in {each.log}"
            )
        )
    return 0


def main() -> None:
    cli.run(__doc__, attest)
