"""usage: ts-bundle [--archive FILE.zip] [--json] RUN

Seal a directory: hash every file under it and write MANIFEST.json. The printed hash covers the
file list, so the same content seals to the same value on any machine.

      --archive FILE.zip  also write the bundle and its attestations as one file to hand over;
                          RUN may be sealed already
      --json              print the result as one JSON object

A directory that is already sealed, a run that is unfinished, and stale estimates or grades are refused.

examples: ts-bundle run-004
          ts-bundle run-004 --archive run-004.zip
"""

from pathlib import Path

from ts_core import cli


def bundle(args: cli.Args) -> int:
    operand = args.operand("RUN") or cli.misuse("name one RUN")
    folder, target = operand.rstrip("/") or "/", args.value("--archive")
    if target is not None and not target.lower().endswith(".zip"):
        cli.misuse("--archive takes a name that ends in .zip")

    from ts_bundle.seal import seal

    if target:
        from ts_bundle import archive
        from ts_format import reader, rundir
        from ts_verify import ts_verify

        archive.refuse_unfit(Path(folder), Path(target))
        if was_sealed := rundir.is_sealed(Path(folder)):
            run = reader.open_run(folder)
        else:
            hashed = {file.path: (file.size, file.sha256) for file in seal(folder).files}
            run = reader.Run(Path(folder), hashed, ts_verify.Folder(folder))
        attestations = archive.write(run, Path(target))
        assert run.seal
        manifest, more = run.seal, {"archive": target, "attestations": attestations}
    else:
        manifest, more, was_sealed, attestations = seal(folder), {}, False, []

    count = len(manifest.files)
    if args.flag("--json"):
        cli.print_json({"files": count, "sha256": manifest.sha256, "run_ledger": manifest.run_ledger, **more})
        return 0
    print(cli.printable(f"{folder}: {'verified' if was_sealed else 'sealed'} {count} file(s)"))
    print("sha256", manifest.sha256)
    if target:
        held = f"the bundle, with {' and '.join(attestations) or 'no signature or timestamp'}"
        print(cli.printable(f"{target}: {held}"))
    return 0


def main() -> None:
    cli.run(__doc__, bundle)
