"""What to do when this machine has no sandbox. `root` is where /etc and /proc are."""

import re
from contextlib import suppress
from pathlib import Path

INSTALL = {
    "debian": "apt install",
    "fedora": "dnf install",
    "rhel": "dnf install",
    "suse": "zypper install",
    "arch": "pacman -S",
    "alpine": "apk add",
}
APPARMOR_PROFILE = "'abi <abi/4.0>,' 'profile bwrap {bwrap} flags=(unconfined) {{' '  userns,' '}}'"
CONTAINER_OPTIONS = " ".join(
    f"--security-opt {it}=unconfined" for it in ("seccomp", "apparmor", "systempaths")
)


def not_installed(root: Path = Path("/")) -> str:
    family = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", _read(root / "etc/os-release")))
    command = next((INSTALL[word] for word in re.findall(r"\w+", family) if word in INSTALL), None)
    return f"run `sudo {command} bubblewrap`" if command else "install the package bubblewrap"


def forbidden(bwrap: str, root: Path = Path("/")) -> str:
    """For a bubblewrap that cannot make its namespaces."""
    if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        return f"this is a container; start it with `{CONTAINER_OPTIONS}`"
    for setting, value in (("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)):
        if _read(root / "proc/sys" / setting.replace(".", "/")) == "0":
            return f"user namespaces are turned off; run `sudo sysctl -w {setting}={value}`"
    if _read(root / "proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = APPARMOR_PROFILE.format(bwrap=Path(bwrap).resolve())
        return (
            "AppArmor restricts user namespaces, as on Ubuntu 24.04; allow them to bubblewrap with\n"
            f"  printf '%s\\n' {profile} | sudo tee /etc/apparmor.d/bwrap\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return "it needs unprivileged user namespaces; ask the administrator of this machine to allow them"


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
