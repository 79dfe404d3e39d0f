"""S3, against moto's server, and SFTP, against OpenSSH's."""

import getpass
import io
import logging
import os
import shutil
import socket
import subprocess
import time
import zipfile
from pathlib import Path
from threading import Thread

import botocore.session
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

N = {"n": "integer"}


class Bucket:
    def __init__(self, name):
        self.requests, self.closed, application = [], None, DomainDispatcherApplication(create_backend_app)

        def watched(request, respond):
            self.requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
            if self.closed and self.closed in request["QUERY_STRING"]:
                respond("403 Forbidden", [])
                return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
            return application(request, respond)

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.server = make_server("127.0.0.1", 0, watched, threaded=True)
        Thread(target=self.server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{self.server.port}"
        self.client = botocore.session.Session().create_client("s3", "us-east-1", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=name)
        self.name, self.url = name, f"s3://{name}/data?endpoint_url={endpoint}"

    def put(self, name, content):
        self.client.put_object(Bucket=self.name, Key=f"data/{name}", Body=content)

    def downloads(self):
        return sum(method == "GET" and path.endswith(".csv") for method, path in self.requests)

    def close_off(self, folder):
        self.closed = folder

    def stop(self):
        self.server.shutdown()


class SshServer:
    def __init__(self, home):
        self.home, self.folder = home, home / "data"
        self.folder.mkdir(parents=True)
        for key in "host", "user", "other":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.trust("host")
        (home / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {home}/host
            AuthorizedKeysFile {home}/user.pub
            StrictModes no
            PidFile none
            Subsystem sftp /usr/lib/openssh/sftp-server -e -l INFO 2>>{home}/log""")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", home / "sshd_config"])
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    break
            time.sleep(0.05)
        self.url = f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}{self.folder}?key_file={home}/user&known_hosts={home}/known"

    def trust(self, key):
        (self.home / "known").write_text(f"[127.0.0.1]:{self.port} {(self.home / f'{key}.pub').read_text()}")

    def put(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)

    def downloads(self):
        return sum(
            line.startswith("open ") and '.csv"' in line for line in (self.home / "log").read_text().splitlines()
        )

    def close_off(self, folder):
        shutil.rmtree(self.folder / folder)
        (self.folder / folder).symlink_to("a disk that is not mounted")

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(params=["s3", "sftp"])
def server(request, tmp_path, monkeypatch):
    for name, value in {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "s3cret",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    if request.param == "sftp" and not (Path("/usr/sbin/sshd").exists() or os.environ.get("WHCTL_TEST_NEEDS_SERVERS")):
        pytest.skip("OpenSSH's server is not installed")
    started = Bucket(f"b{time.time_ns()}") if request.param == "s3" else SshServer(tmp_path / "server")
    yield started
    started.stop()


def test_only_new_and_changed_files_are_downloaded(wh, server):
    wh.declare("t", N, url=server.url, capture="append", from_="**/t_*", settle_seconds=0)
    server.put("t_1.csv", b"n\n1\n")
    server.put("a b/t_2.csv", b"n\n2\n")
    wh.run("extract")
    wh.run("extract")
    assert server.downloads() == 2

    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", "n\n3\n")
    server.put("t_3.zip", out.getvalue())
    server.put("t_1.csv", b"n\n1\n10\n")
    server.put("u.csv", b"n\n4\n")
    assert "no table reads u.csv" in wh.run("extract").err
    assert (server.downloads(), wh.live("files.t", "_row_id", "n")) == (3, [(1,), (2,), (3,), (10,)])


def test_a_listing_that_fails_deletes_nothing(wh, server):
    wh.declare("t", N, url=server.url, capture="compare", key="n", from_="*/t.csv", settle_seconds=0)
    server.put("north/t.csv", b"n\n1\n2\n3\n")
    server.put("south/t.csv", b"n\n4\n")
    wh.run("extract")
    server.close_off("south")
    error = wh.run("extract", status=1).err
    assert "cannot be listed" in error
    assert "s3cret" not in error
    assert len(wh.live("files.t", "n", "n")) == 4


def test_init_proposes_a_remote_folder(here, server):
    server.put("towns.csv", b"id,name\n1,Aix\n")
    here.run("init", ".", "--from", server.url)
    here.run("extract")
    assert here.log("data.towns", "id, name") == [(1, "Aix")]
    assert (
        "cannot be listed"
        in here.run("profile", server.url.replace("//b", "//no").replace("/data?", "/no?"), status=1).err
    )


@pytest.mark.parametrize("server", ["sftp"], indirect=True)
@pytest.mark.parametrize("key", ["other", None])
def test_an_unknown_or_changed_host_key_is_refused(wh, server, key):
    server.trust(key) if key else (server.home / "known").unlink()
    wh.declare("t", N, url=server.url, capture="append")
    assert "the server's host key, ssh-ed25519 SHA256:" in wh.run("extract", status=1).err
