"""Which overlay of deploy/, and so which service account, goes with some duties."""

from engine.preflight.survey import Survey

OVERLAYS = {"observe": set(), "assist": {"csrs", "repairs", "pools", "rollouts"}}  # `manage` has every duty


def overlay_for(duties: tuple[str, ...]) -> str:
    return next((name for name, has in OVERLAYS.items() if has.issuperset(duties)), "manage")


def account_for(duties: tuple[str, ...]) -> str:
    return f"system:serviceaccount:machinelog:machinelog-{overlay_for(duties)}"


def ask_to_admit(survey: Survey) -> list[str]:
    """An administrator who runs the check is not who will write."""
    if survey.user.startswith("system:serviceaccount:"):
        return [f"Ask its owner to admit the writes of {survey.user}."]
    account = account_for(survey.duties)
    return [
        f"Ask its owner to admit the writes of machinelog's service account, {account}.",
        f"This dry run was made as {survey.who}. To make it as that account, add --as {account}",
    ]
