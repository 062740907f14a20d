"""IBM's login, search, catalogue and jobs services on a loopback port, for the real client to talk to."""

import base64
import json
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

from tests.ibm.fake_device import FakeDevice, Program

API_KEY = "made-up-api-key-0123456789"
FREE, PAID = (f"crn:v1:bluemix:public:quantum-computing:us-east:a/0:{number}::" for number in (0, 1))
DROP = object()  # as a reply: close the connection without a word


def _encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


ACCESS_TOKEN = ".".join(map(_encoded, [{"alg": "RS256", "typ": "JWT"}, {"iat": 0, "exp": 2**33}, "unsigned"]))


@dataclass
class Job:
    id: str
    device: FakeDevice
    program: Program
    tags: list
    instance: str
    limit: int | None
    fate: str  # the status in which it will end
    unlisted: int  # how many listings will still leave it out
    created: float
    status: str = "Queued"
    reason_code: int | None = None
    charge: float = 0
    result: str = "The job failed."

    @property
    def is_live(self):
        return self.status in ("Queued", "Running")


class FakeService:
    """Each look at a job moves it on by a step, unless `paused`, once `gate(job)` is true.

    `faults[route]` queues functions that stand in for the next requests. Each is given the proper handler.
    """

    def __init__(self):
        self.devices = {
            "ibm_busy": FakeDevice("ibm_busy", "nairobi", 9),
            "ibm_quiet": FakeDevice("ibm_quiet", "manila"),
        }
        self.instances = {PAID: ("lab", "paygo"), FREE: ("open", "free")}
        self.jobs, self.requests, self.crashes = [], [], []
        self.faults, self.fates = defaultdict(deque), deque()
        self.paused = self.billing_pending = False
        self.gate = lambda job: True
        self.listing_lag, self.slowness, self.quota = 0, 1, 600
        self.max_executions, self.max_circuits, self.max_bytes = 10**7, 10**7, 50 * 10**6
        self.closing, self._lock = threading.Event(), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def charged(self):
        return sum(job.charge for job in self.jobs)

    @property
    def circuits_run(self):
        return sum(job.program.circuits for job in self.jobs if job.status == "Completed")

    @property
    def live_jobs(self):
        return [job for job in self.jobs if job.is_live]

    def answer(self, request):
        line = f"{request.command} {urlparse(request.path).path}"
        [(route, match)] = [(name, m) for pattern, name in _ROUTES.items() if (m := re.fullmatch(pattern, line))]
        self.requests.append(route)
        if route != "token" and request.headers["Authorization"] != f"Bearer {ACCESS_TOKEN}":
            return 401, {"errors": [{"message": f"Not accepted: {request.headers['Authorization']}"}]}

        def handle():
            with self._lock:
                return getattr(self, f"_{route}")(request, *match.groups())

        return self.faults[route].popleft()(handle) if self.faults[route] else handle()

    def _token(self, request):
        if (key := parse_qs(request.body.decode())["apikey"][0]) != API_KEY:
            return 400, {"errorMessage": f"The API key {key} could not be found."}
        return 200, {"access_token": ACCESS_TOKEN}

    def _search(self, request):
        common = {"tags": [], "doc": {"extensions": {"any": 1}}}
        items = [
            {"crn": crn, "name": name, "service_plan_unique_id": pricing, **common}
            for crn, (name, pricing) in self.instances.items()
        ]
        return 200, {"items": items}

    def _plan(self, request, pricing):
        name = "Open" if pricing == "free" else "Pay-as-you-go"
        return 200, {"overview_ui": {"en": {"display_name": name}}, "metadata": {"pricing": {"type": pricing}}}

    def _devices(self, request):
        devices = [
            {
                "name": device.name,
                "status": {"name": "online"},
                "qubits": device.configuration["n_qubits"],
                "queue_length": device.queue_length,
            }
            for device in self.devices.values()
        ]
        return 200, {"devices": devices}

    def _description(self, request, name, part):
        return 200, getattr(self.devices[name], part)

    def _device_status(self, request, name):
        return 200, {"state": True, "status": "active", "length_queue": self.devices[name].queue_length}

    def _usage(self, request):
        return 200, {
            "usage_limit_seconds": self.quota,
            "usage_consumed_seconds": self.charged,
            "usage_limit_reached": self.charged >= self.quota,
        }

    def _submit(self, request):
        sent = json.loads(request.body)
        device, program, tags = self.devices[sent["backend"]], Program(sent["params"]), sent.get("tags", [])
        broken_rules = {
            "too many executions": program.executions > self.max_executions,
            "too many circuits": program.circuits > self.max_circuits,
            "too many bytes": len(request.body) > self.max_bytes,
            "bad tags": len(tags) > 8 or any(len(tag) > 86 for tag in tags),
            "bad cost": not isinstance(cost := sent.get("cost", 0), int) or cost > 10800,
            "unknown program": sent["program_id"] != "executor",
        }
        if fault := device.fault_in(program) or next((r for r, broken in broken_rules.items() if broken), None):
            return 400, {"errors": [{"message": fault}]}
        job = Job(
            id=f"job{len(self.jobs)}",
            device=device,
            program=program,
            tags=tags,
            instance=request.headers["Service-CRN"],
            limit=sent.get("cost"),
            fate=self.fates.popleft() if self.fates else "Completed",
            unlisted=self.listing_lag,
            created=time.time(),
        )
        self.jobs.append(job)
        return 200, {"id": job.id, "backend": device.name}

    def _listing(self, request):
        query = parse_qs(urlparse(request.path).query)
        mine = [job for job in self.jobs if job.instance == request.headers["Service-CRN"]]
        tagged = [job for job in mine if set(query.get("tags", [])) <= set(job.tags)]
        listed = [_described(job) for job in tagged if job.unlisted <= 0]
        for job in tagged:
            job.unlisted -= 1
        first = int(query.get("offset", [0])[0])
        return 200, {"jobs": listed[first : first + int(query["limit"][0])], "count": len(listed)}

    def _job(self, request, number):
        job = self.jobs[int(number)]
        if job.instance != request.headers["Service-CRN"]:
            return 404, {"errors": [{"message": "Job not found"}]}
        if job.is_live and not self.paused and self.gate(job):
            self._advance(job)
        return 200, _described(job)

    def _advance(self, job):
        if job.status == "Queued":
            job.status = "Cancelled" if job.fate == "Cancelled" else "Running"
            return
        job.status, job.charge = job.fate, self.slowness * (2 + 0.00025 * job.program.executions)
        if job.limit and job.charge > job.limit:
            job.status, job.reason_code, job.charge = "Cancelled", 1305, job.limit
        if job.status == "Completed":
            job.result = job.device.run(job.program)

    def _result(self, request, number):
        return 200, self.jobs[int(number)].result

    def _metrics(self, request, number):
        job = self.jobs[int(number)]
        if job.is_live or self.billing_pending:
            return 200, {"usage": {"status": "pending", "qpu_charge_time_seconds": 0}, "timestamps": {}}
        return 200, {"usage": {"status": "complete", "qpu_charge_time_seconds": job.charge}, "timestamps": {}}

    def _cancel(self, request, number):
        if not (job := self.jobs[int(number)]).is_live:
            return 409, {"errors": [{"message": "The job has ended."}]}
        job.status = "Cancelled"
        return 204, ""


_ROUTES = {
    r"POST /identity/token": "token",
    r"POST /v3/resources/search": "search",
    r"GET /catalog/(\w+)": "plan",
    r"GET /api/v1/backends": "devices",
    r"GET /api/v1/backends/(\w+)/(configuration|properties)": "description",
    r"GET /api/v1/backends/(\w+)/status": "device_status",
    r"GET /api/v1/instances/usage": "usage",
    r"POST /api/v1/jobs": "submit",
    r"GET /api/v1/jobs": "listing",
    r"GET /api/v1/jobs/job(\d+)": "job",
    r"GET /api/v1/jobs/job(\d+)/results": "result",
    r"GET /api/v1/jobs/job(\d+)/metrics": "metrics",
    r"POST /api/v1/jobs/job(\d+)/cancel": "cancel",
}


def _described(job):
    reason = "Ran too long" if job.reason_code else "The fridge warmed up" if job.status == "Failed" else None
    return {
        "id": job.id,
        "backend": job.device.name,
        "program": {"id": "executor"},
        "tags": job.tags,
        "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(job.created)),
        "state": {"status": job.status, "reason": reason, "reason_code": job.reason_code},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            reply = self.server.service.answer(self)
        except Exception as error:
            self.server.service.crashes.append(error)
            reply = 400, repr(error)
        if reply is DROP:
            return
        status, content = reply
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
