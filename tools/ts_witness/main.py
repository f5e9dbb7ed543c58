"""usage: ts-witness --upstream URL --plan HASH --key KEY [OPTION]... LOG_DIR

Pass requests on to one model API, and keep a log of their hashes and those of the replies.
Someone other than the evaluation's producer runs it. It admits only holders of TS_WITNESS_TOKEN.

      --upstream URL      the system's base_url; requests go nowhere else
      --plan HASH         the hash of the frozen plan that this log is for
      --key KEY           sign the log with this SSH private key, or the agent's key for this public key
      --listen HOST:PORT  default 127.0.0.1:8470; off loopback it needs --cert or --behind-proxy
      --cert FILE         serve TLS, with the certificate chain and the private key in this PEM file
      --behind-proxy      a proxy of yours in front of the witness provides TLS
      --header HEADER     'NAME: ${VARIABLE}': set this header, so that only you hold the provider's key
      --pass-header NAME  pass on this header from the client too

Stop it with Ctrl-C. Started again on the same LOG_DIR, it goes on with that log.
`ts-attest --witness` closes the log for good and fetches it, signed. Needs ssh-keygen.

example: ts-witness --upstream https://api.openai.com/v1 --plan "$PLAN" --key witness-key log-004
"""

from ts_core import cli


def witness(args: cli.Args) -> int:
    from ts_witness import options

    given = options.read(args)

    import asyncio

    from ts_witness import listener, log

    with log.opened(given) as kept:
        asyncio.run(listener.serve(given, kept))
    return 0


def main() -> None:
    cli.run(__doc__, witness)
