"""The seed that each replicate of a pack gets."""

from ts_core import files


def unit_seed(root_seed: int, pack_id: str, replicate: int) -> int:
    """53 bits, which every JSON reader holds exactly."""
    return int(files.sha256(f"{root_seed}:{pack_id}:{replicate}".encode())[:16], 16) >> 11
