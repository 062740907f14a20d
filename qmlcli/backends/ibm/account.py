"""The user's IBM Quantum account, and which of its instances may be charged."""

import os
from typing import Any

from qiskit_ibm_runtime.accounts import Account, AccountManager
from qiskit_ibm_runtime.accounts.exceptions import AccountNotFoundError, AccountsError

from qmlcli.support.errors import InputError, suggestion

HOW_TO_SAVE = (
    "Set QISKIT_IBM_TOKEN to an IBM Cloud API key, or save the key once, in Python: "
    "qiskit_ibm_runtime.QiskitRuntimeService.save_account(token=KEY, set_as_default=True, overwrite=True)"
)


def load_account() -> Account:
    try:
        return AccountManager.get().validate()
    except AccountNotFoundError:
        raise InputError(f"No IBM Quantum account was found. {HOW_TO_SAVE}") from None
    except (AccountsError, OSError, ValueError):
        # The client's own message may quote the key.
        raise InputError(f"The IBM Quantum account in ~/.qiskit or QISKIT_IBM_* is not valid. {HOW_TO_SAVE}") from None


def choose_instance(account: Account, instances: list[dict[str, Any]], named: str | None) -> str:
    """The CRN of the instance that the user named, or else of a free one: never a paid one unasked."""
    named = named or os.environ.get("QISKIT_IBM_INSTANCE") or account.instance
    if not instances:
        raise InputError("This IBM Cloud account has no quantum instance. Create one on IBM Quantum Platform.")
    choices = suggestion(named or "", [each["name"] for each in instances])
    if named in (None, "", "auto"):
        for each in instances:
            if each["pricing_type"] == "free" or each["plan"] == "open":
                return each["crn"]
        raise InputError(
            "This account has no free instance, and a paid one is never picked for you. "
            f"Name the one to charge in backend.instance. {choices}"
        )
    matches = [each["crn"] for each in instances if named in (each["crn"], each["name"])]
    if not matches:
        raise InputError(f"This IBM Quantum account has no instance '{named}'. {choices}")
    if len(matches) > 1:
        raise InputError(f"Several instances are called '{named}'. Give one's CRN: {', '.join(matches)}")
    return matches[0]
