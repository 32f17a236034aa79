"""The attacks of the default audit, all of which a pass needs."""

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.lira import Lira
from leaklab.attacks.membership.loss import Loss
from leaklab.attacks.membership.meta.attack import Meta
from leaklab.attacks.membership.rmia import Rmia
from leaklab.attacks.membership.tokens.ez_mia import EzMia
from leaklab.attacks.membership.tokens.min_k import MinK
from leaklab.attacks.membership.tokens.reference import Reference
from leaklab.attacks.membership.tokens.wbc import Wbc


def default_attacks(offers: Access) -> dict[str, MembershipAttack]:
    """Those that can attack a target which offers this much."""
    attacks = {"loss": Loss(), "lira": Lira(), "rmia": Rmia(), "meta": Meta()}
    attacks |= {"min_k": MinK(), "reference": Reference(), "ez_mia": EzMia(), "wbc": Wbc()}
    return {name: attack for name, attack in attacks.items() if attack.needs in offers}
