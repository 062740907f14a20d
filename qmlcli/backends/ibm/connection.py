"""Every call to IBM's service: with timeouts, bounded retries, and errors that hold no credential."""

import logging
import os
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, RuntimeJobV2
from qiskit_ibm_runtime.accounts import InvalidAccountError
from qiskit_ibm_runtime.api.client import RuntimeClient
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError, RuntimeInvalidStateError, RuntimeJobNotFound
from qiskit_ibm_runtime.executor_sampler import Sampler
from qiskit_ibm_runtime.utils import validate_isa_circuits
from requests import RequestException
from requests.adapters import HTTPAdapter

from qmlcli.backends.ibm.account import HOW_TO_SAVE, choose_instance, load_account
from qmlcli.backends.ibm.journal import RESUME, Unconfirmed
from qmlcli.support.errors import InputError, QmlError, RunError, suggestion
from qmlcli.support.progress import task

# The client has no variable of its own for the address of the jobs service.
URL_VARIABLE = "QMLCLI_IBM_URL"
# The waits between tries of one call, in units of `poll_seconds`.
_BACK_OFF = (0.5, 1, 2, 4, 8)
_BRIEF_BACK_OFF = (0.1, 0.2)  # for the first call, so that being offline is reported soon
_SUBMIT_TIMEOUTS = 5
_REFUSALS = set(range(400, 499)) - {408}  # after any other status, a job may exist
_RAN_TOO_LONG = 1305
_STATES: dict[str, Any] = {"RUNNING": "running", "DONE": "done", "CANCELLED": "cancelled"}

T = TypeVar("T")


class Report(NamedTuple):
    state: Literal["queued", "running", "done", "failed", "overran", "cancelled", "missing"]
    reason: str = ""


class _Adapter(HTTPAdapter):
    """The client's own waits for ever on a stalled socket, and sends a job again after a 5xx."""

    def __init__(self, timeout: float) -> None:
        super().__init__(max_retries=0)
        self._timeout, self.posts = timeout, 0

    def send(self, request: Any, **options: Any) -> Any:  # type: ignore[override]
        is_post = request.method == "POST"
        self.posts += is_post
        options["timeout"] = self._timeout * (_SUBMIT_TIMEOUTS if is_post else 1)
        return super().send(request, **options)


class _Service(QiskitRuntimeService):
    def __init__(self, instance: str, timeout: float) -> None:
        self.adapter = _Adapter(timeout)
        url = os.environ.get(URL_VARIABLE)
        super().__init__(instance=instance, url_resolver=(lambda *_: url) if url else None)

    @property
    def client(self) -> RuntimeClient:
        return self._active_api_client

    def _discover_backends_from_instance(self, instance: str) -> list[tuple[str, bool]]:
        # The constructor's first request to the jobs service. The original hides failures, too.
        for scheme in ("http://", "https://"):
            self.client._session.mount(scheme, self.adapter)
        return [(each["name"], each.get("class") == "mock") for each in self.client.list_backends(True)]


class Connection:
    """To one instance: the one named, or else as `choose_instance` says."""

    def __init__(self, instance: str | None, poll_seconds: float, timeout_seconds: float) -> None:
        self._named, self._poll_seconds, self._timeout = instance, poll_seconds, timeout_seconds
        self._account = load_account()
        self._devices: dict[str, IBMBackend] = {}

    @cached_property
    def instance(self) -> str:
        instances = self._call("log in", self._account.list_instances, _BRIEF_BACK_OFF)
        return choose_instance(self._account, instances, self._named)

    @cached_property
    def _service(self) -> _Service:
        return self._call("connect", lambda: _Service(self.instance, self._timeout))

    def least_busy(self, n_qubits: int) -> str:
        # The client's own method passes over a device, without a word, if one request fails.
        usable = [d for d in self._listed() if d["status"]["name"] == "online" and d["qubits"] >= n_qubits]
        if not usable:
            raise RunError(
                f"No device with {n_qubits} qubits is online for this instance. Try again later, "
                "or name one in backend.device to wait in its queue."
            )
        return min(usable, key=lambda device: device["queue_length"])["name"]

    def device(self, name: str) -> IBMBackend:
        def fetch() -> IBMBackend:
            self._service.client.backend_configuration(name)  # it is cached; `backend` would hide a failure
            device = self._service.backend(name)
            device.properties()
            return device

        if name not in self._devices:
            if name not in (names := [each["name"] for each in self._listed()]):
                raise InputError(f"This instance has no device '{name}' (backend.device). {suggestion(name, names)}")
            self._devices[name] = self._call(f"describe {name}", fetch)
        return self._devices[name]

    def _listed(self) -> list[dict[str, Any]]:
        """Without the mock devices, whose results are random bits."""
        devices = self._call("list the devices", self._service.client.list_backends)
        return [device for device in devices if device.get("class") != "mock"]

    def check_circuit(self, name: str, circuit: Any) -> None:
        """The Sampler itself would send anything."""
        device = self.device(name)
        try:
            validate_isa_circuits([circuit], device.target)
            device.check_faulty(circuit)
        except ValueError:
            raise RunError(
                f"A qubit or a coupler of {name} that this run began on is out of service. Run the same "
                "command again once it is back, or name another device in backend.device to start anew."
            ) from None

    def seconds_left(self) -> float:
        """Of the instance's own quota."""
        usage = self._call("report the quota", self._service.usage)
        return 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds", float("inf"))

    def submit(self, device: str, pubs: list[Any], options: dict[str, Any]) -> str:
        """The new job's id. Any RunError but `Unconfirmed` means that there is no job."""

        def send() -> str:
            posts = self._service.adapter.posts
            try:
                return Sampler(self.device(device), options).run(pubs).job_id()
            except Exception as error:
                if self._service.adapter.posts == posts or _status(error) in _REFUSALS:
                    raise
                raise Unconfirmed(self._told(error)) from None

        return self._call("take the job", send)

    def find(self, tag: str) -> list[str]:
        # One page only: `service.jobs` never returns if the service counts a job that it does not list yet.
        client = self._service.client
        return self._call("list the jobs", lambda: [job["id"] for job in client.jobs_get(20, job_tags=[tag])["jobs"]])

    def report(self, job_id: str) -> Report:
        def ask() -> Report:
            try:
                job = self._service.job(job_id)
            except RuntimeJobNotFound:
                return Report("missing")
            if (status := job.status()) == "ERROR":
                state: Any = "overran" if job._reason_code == _RAN_TOO_LONG else "failed"
                return Report(state, self._told(job.error_message()))
            return Report(_STATES.get(status, "queued"))

        return self._call(f"report on job {job_id}", ask)

    def result(self, job_id: str) -> Any:
        """Of a job that is done. None if it is empty or cannot be decoded."""

        def download(job: RuntimeJobV2) -> Any:
            try:
                return job.result()
            except (ValueError, TypeError):
                return None

        return self._call(f"send the result of job {job_id}", lambda: download(self._service.job(job_id)))

    def charge(self, job_id: str) -> float | None:
        """The QPU seconds billed, or None while that is not settled."""

        def ask() -> float | None:
            try:
                usage = self._service.job(job_id).metrics().get("usage") or {}
            except RuntimeJobNotFound:
                return None
            return None if usage.get("status", "pending") == "pending" else usage.get("qpu_charge_time_seconds")

        return self._call(f"report the usage of job {job_id}", ask)

    def cancel(self, job_id: str) -> bool:
        """False if the job had ended already."""

        def ask() -> bool:
            try:
                self._service.job(job_id).cancel()
            except (RuntimeInvalidStateError, RuntimeJobNotFound):
                return False
            return True

        return self._call(f"cancel job {job_id}", ask)

    def _call(self, purpose: str, function: Callable[[], T], back_off: Iterable[float] = _BACK_OFF) -> T:
        waits = iter(back_off)
        while True:
            try:
                with _hushed():
                    return function()
            except QmlError:
                raise
            except Exception as error:
                wait = next(waits, None) if _may_pass(error) else None
                failure = self._failure(purpose, error)
            if wait is None:
                raise failure  # outside the handler, so that no client exception is chained to it
            with task(f"IBM Quantum did not {purpose}; trying again"):
                time.sleep(wait * self._poll_seconds)

    def _failure(self, purpose: str, error: Exception) -> QmlError:
        refused_login = isinstance(error, InvalidAccountError) and _status(error) in (400, 401, 403)
        if refused_login or isinstance(error, IBMNotAuthorizedError):
            return InputError(f"IBM Quantum did not accept the account's API key. {HOW_TO_SAVE}")
        if _status(error) == 409:
            return RunError(f"The instance has reached its usage limit. Wait until it has time again. {RESUME}")
        cause = error.__cause__ if isinstance(error, InvalidAccountError) else None
        return RunError(f"IBM Quantum did not {purpose}: {self._told(cause or error)}. {RESUME}")

    def _told(self, problem: object) -> str:
        text = str(getattr(problem, "message", problem)).replace(self._account.token, "***")
        # Access tokens are JWTs, and a proxy's address may hold a password.
        text = re.sub(r"eyJ[\w.-]+|(?<=://)[^/\s]+(?=@)", "***", text)
        return " ".join(text.split())[:400].rstrip(".")


@contextmanager
def _hushed() -> Iterator[None]:
    """Without the client's own reports of failed requests: they quote the service, which may quote the key."""
    logger = logging.getLogger(QiskitRuntimeService.__module__)
    logger.addFilter(drop := lambda record: False)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unable to retrieve IBM Cloud access token")
            yield
    finally:
        logger.removeFilter(drop)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: Exception) -> int:
    """The HTTP status behind a client's exception, or -1."""
    if isinstance(error, IBMNotAuthorizedError):
        return 401
    return next((each.status_code for each in _chain(error) if hasattr(each, "status_code")), -1)


def _may_pass(error: Exception) -> bool:
    if (status := _status(error)) > 0:
        return status >= 500 or status in (408, 429)
    return any(isinstance(each, RequestsApiError | RequestException) for each in _chain(error))
