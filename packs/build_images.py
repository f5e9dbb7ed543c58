"""usage: build_images.py [--base IMAGE] [PACK]...

Build the built-in packs as Docker images, each tagged NAME:VERSION. By default example_pack and qa.

      --base IMAGE  an image with `python` 3.11 or later and glibc (default: python:3.13-slim)

example: python packs/build_images.py --base python:3.12-slim qa
"""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from ts_core import cli, data
from ts_core.problems import Problem, Refusal
from ts_format import layout
from ts_format.records.manifest import Manifest
from ts_plan import staging, yamlfile

DESCRIBE_PYTHON = "import platform; print(platform.python_version(), platform.machine())"


def run(*argv: str | Path) -> str:
    done = subprocess.run(argv, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Refusal(Problem("build_failed", f"{Path(argv[0]).name} {argv[1]} exited {done.returncode}"))
    return done.stdout


def install(names: list[str], base: str, context: Path) -> None:
    """Fetch wheels for the base's Python here, so that the build needs neither pip nor a network.

    The versions are this installation's, so the image scores exactly as the sandbox does.
    """
    described = run(
        "docker", "run", "--rm", "--network=none", "--entrypoint=python", base, "-c", DESCRIBE_PYTHON
    )
    python, machine = described.split()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    platforms = [f"--platform={tag}_{machine}" for tag in ("manylinux_2_28", "manylinux2014")]
    wheels = ["--only-binary=:all:", f"--python-version={python}", *platforms]
    run(*pip, *wheels, "--no-compile", "--target", context, *(f"{name}=={version(name)}" for name in names))


def build(folder: Path, base: str) -> str:
    manifest = yamlfile.load(folder / layout.PACK_MANIFEST, Manifest).value
    tag = f"{manifest.name}:{manifest.version}"
    with tempfile.TemporaryDirectory() as temporary:
        context = Path(temporary)
        sources = staging.pack_files(folder, manifest)
        for name, source in sources.items():
            (context / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, context / name)
        if needed := staging.dependencies(sources):
            install(needed, base, context)
        for path in context.rglob("*"):  # the pack does not run as their owner, whatever the umask was
            path.chmod(0o755 if path.is_dir() else 0o644)
        run("docker", "build", "--quiet", f"--build-arg=BASE={base}", f"--tag={tag}", context)
    return tag


def build_all(args: cli.Args) -> int:
    packs = data.folder("packs")
    names = args.operands or ["example_pack", "qa"]  # inspect is large, and needs its extra
    for name in names:
        print(build(staging.find_pack(name, [packs]), args.value("--base", "python:3.13-slim")), flush=True)
    return 0


if __name__ == "__main__":
    cli.run(__doc__, build_all)
