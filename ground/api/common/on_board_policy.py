"""Whether the policy that we simulate is the one on the vehicle."""

from ....models.core.errors import InputError
from ..arguments import PathLike


def check_same_policy(on_board_hash: str | None, models: PathLike | None, whose: str) -> None:
    """A vehicle carries the policy that was flashed, whichever folder is given here."""
    from ....models.networks.network import SHIPPED, load_policy

    folder = models or SHIPPED
    if on_board_hash and not (load_policy(folder).network.card.sha256 or "").startswith(on_board_hash):
        raise InputError(
            f"{whose} another policy (SHA-256 {on_board_hash[:8]}) than the one in {folder}, "
            "so the wrong one would be simulated. Give its folder with --models."
        )
