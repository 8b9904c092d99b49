"""The wheel, installed outside the checkout, and the console behind a TLS proxy."""

import os
import re
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distributions

import httpx
import pytest
from packaging.utils import canonicalize_name

from tests.support.server import ROOT, Deployment, kill, wait_until

pytestmark = pytest.mark.usefixtures("once")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder of an environment with the wheel and `requirements.txt`, and no more."""
    folder = tmp_path_factory.mktemp("installed")

    def run(*command):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python", "venv", "install", "--no-deps", *folder.glob("*.whl"))
    [packages] = folder.glob("venv/lib/*/site-packages")
    required = re.findall(r"(?m)^[\w-]+", (ROOT / "requirements.txt").read_text())
    for ours in distributions():
        if canonicalize_name(ours.name) in required:
            for name in {file.parts[0] for file in ours.files}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(ours.locate_file(name))
    return folder / "venv/bin"


def test_the_wheel_runs_jobs_through_celery_and_imports_both_sdks(installed, tmp_path, redis):
    """These import more as they run, and the tests' own packages would hide what is missing."""
    deployment = Deployment(tmp_path, redis_url=redis.url, worker_enabled=False)
    deployment.program = [installed / "myelinate"]
    try:
        deployment.start("worker", worker_metrics_port=0)
        with deployment.serve().client() as client:
            client.post("/v1/agents/default/reflect").raise_for_status()
            wait_until(lambda: client.get("/v1/admin/jobs?status=done").json())
    finally:
        deployment.stop()
    assert "Traceback" not in deployment.log()
    subprocess.run([installed / "python", "-c", "import anthropic, openai"], check=True)


def test_the_wheel_runs_the_demo_and_a_styled_console(installed, tmp_path):
    demo = subprocess.Popen(
        [installed / "myelinate", "demo"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        link = next(line.split()[1] for line in demo.stdout if line.startswith("Console  http"))
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
            home = signed_in(browser, link)
            assets = re.findall(r'"(/static/[^"]+)"', home.text)
            assert {"/static/console/base.css", "/static/unfold/css/styles.css"} <= set(assets)
            assert all(browser.get(home.url.join(path)).status_code == 200 for path in assets)
    finally:
        kill(demo)


def signed_in(browser, link):
    home = browser.get(link)
    assert home.raise_for_status().url.path == "/admin/"
    return home


class Forward(BaseHTTPRequestHandler):
    """As nginx does by default, it names the upstream in `Host`."""

    def do_GET(self):
        upstream = HTTPConnection(self.server.upstream)
        headers = {k: v for k, v in self.headers.items() if k.lower() != "host"}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream.request(self.command, self.path, body, headers | self.server.adds)
        answer = upstream.getresponse()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name not in ("Connection", "Transfer-Encoding"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())
        upstream.close()

    do_POST = do_GET


@contextmanager
def tls_proxy(certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def test_behind_a_tls_proxy_cookies_are_secure_and_the_deploy_check_is_clean(tmp_path, program):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    make = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=certificate)
    with tls_proxy(certificate, key) as proxy:
        deployment = Deployment(tmp_path, public_url=f"https://127.0.0.1:{proxy.server_port}")
        try:
            server = deployment.serve()
            proxy.upstream = server.url.removeprefix("http://")
            # A proxy that is not in FORWARDED_ALLOW_IPS is as one that adds no header.
            for proxy.adds in ({}, {"X-Forwarded-Proto": "https"}):
                link = deployment.command("adduser", "ada", "--tenant", "acme").stdout.strip()
                with httpx.Client(verify=trust, trust_env=False, follow_redirects=True) as browser:
                    browser.timeout = 60
                    home = signed_in(browser, link)
                    assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
                    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', home.text)[1]
                    browser.post(
                        home.url.join("account/"),
                        data={"csrfmiddlewaretoken": token, "do": "sign_out"},
                        headers={"Origin": deployment.settings["public_url"]},
                    ).raise_for_status()
                    assert browser.get(home.url).url.path == "/admin/login/"
            assert home.headers["Strict-Transport-Security"] == "max-age=31536000"
            with server.client() as probe:
                assert probe.get("/readyz").status_code == 200  # Plain HTTP is not redirected.
        finally:
            deployment.stop()
    report = deployment.command("check", "--deploy").stderr
    assert re.findall(r"\((\w+\.[WE]\d+)\)", report) == ["security.W008"]
