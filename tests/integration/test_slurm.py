"""A real Slurm on this host, with JSI's task prolog, and the batch scripts of two users that never mention JSI."""
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab import BUILD, ENVIRONMENT, Lab, eventually

USERS = {"daemon": 1, "bin": 2}  # every Debian has them
NEEDED = ["slurmd", "slurmctld", "munged", "mpicc.openmpi"]
pytestmark = pytest.mark.skipif(os.getuid() != 0 or not all(map(shutil.which, NEEDED)),
                                reason="it needs root, Slurm and Open MPI")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster(Lab):
    def bring_up(self):
        top, host = self.folder, socket.gethostname().split(".")[0]
        top.chmod(0o755)
        self.run(["cmake", "--install", BUILD, "--prefix", top / "jsi"])
        shutil.copy(self.build("rounds.c", mpi="openmpi"), top)
        for name in "store", "work":
            (top / name).mkdir()
            (top / name).chmod(0o1777)
        (top / "jsi/etc").mkdir()
        (top / "jsi/etc/jsi.conf").write_text(f"store = {top}/store\n")
        (top / "key").write_bytes(os.urandom(64))
        (top / "key").chmod(0o600)
        (top / "slurm.conf").write_text("\n".join([
            "ClusterName=test", f"SlurmctldHost={host}(127.0.0.1)", f"SlurmctldPort={free_port()}",
            f"SlurmdPort={free_port()}", f"AuthInfo=socket={top}/munge,cred_expire=5", "KillWait=3",
            f"StateSaveLocation={top}/state", f"SlurmdSpoolDir={top}/spool",
            f"SlurmctldPidFile={top}/ctld.pid", f"SlurmdPidFile={top}/d.pid", "ProctrackType=proctrack/linuxproc",
            "TaskPlugin=task/none", "SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU",
            "SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
            f"TaskProlog={top}/jsi/share/jsi/task-prolog", f"NodeName={host} NodeAddr=127.0.0.1 CPUs=16",
            f"PartitionName=batch Nodes={host} Default=YES State=UP", ""]))
        self.start(["munged", "--foreground", "--force", f"--key-file={top}/key", f"--socket={top}/munge",
                    f"--pid-file={top}/munge.pid", f"--seed-file={top}/seed", f"--log-file={top}/munge.log"])
        eventually((top / "munge").exists)
        for daemon in "slurmctld", "slurmd":
            self.start([daemon, "-D"], SLURM_CONF=f"{top}/slurm.conf")
        eventually(lambda: "idle" in self.ask("sinfo", check=False))

    def ask(self, *command, user=None, check=True):
        variables = {"PATH": f"{self.folder}/jsi/bin:/usr/bin", "SLURM_CONF": f"{self.folder}/slurm.conf",
                     "OMPI_MCA_btl": ENVIRONMENT["OMPI_MCA_btl"], "HOME": "/nonexistent"}
        identity = {"user": USERS[user], "group": USERS[user], "extra_groups": []} if user else {}
        return subprocess.run(command, cwd=self.folder / "work", env=variables, capture_output=True, text=True,
                              check=check, timeout=120, **identity).stdout

    def submit(self, user, rounds):
        return self.ask("sbatch", "--parsable", "-n2", "--time=10", "--requeue", "--wrap",
                        f"mpirun.openmpi --bind-to none {self.folder}/rounds {rounds}", user=user).strip()

    def listed(self, *options, user=None):
        return json.loads(self.ask("jsireport", "jobs", "--format=json", *options, "../store", user=user))["jobs"]


@pytest.fixture
def cluster():
    """Not below pytest's own folder, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        made = Cluster(Path(folder))
        try:
            made.bring_up()
            yield made
        finally:
            made.ask("scancel", "--partition=batch", check=False)
            eventually(lambda: not made.ask("squeue", "--noheader", check=False))
            made.stop_jobs()


def test_every_job_of_two_users_gets_its_row(cluster):
    finished = cluster.submit("daemon", 50)
    cancelled, timed_out, requeued = (cluster.submit(user, 100000) for user in ("daemon", "bin", "bin"))
    eventually(lambda: [job["rank_count"] for job in cluster.listed()] == [2] * 4)
    cluster.ask("scancel", cancelled)
    cluster.ask("scontrol", "update", f"JobId={timed_out}", "EndTime=now+2")
    cluster.ask("scontrol", "requeue", requeued)  # It starts again when its credential has expired.
    eventually(lambda: len(cluster.listed("--job", requeued)) == 2)
    cluster.ask("scancel", requeued)
    eventually(lambda: "TIMEOUT" in cluster.ask("scontrol", "show", "job", timed_out), limit_s=120)
    rows = eventually(lambda: all(job["state"] != "running" for job in cluster.listed()) and cluster.listed())

    assert sorted((job["job_id"], job["user"], job["partition"], job["state"]) for job in rows) == [
        (finished, "daemon", "batch", "finished"), (cancelled, "daemon", "batch", "cut_short"),
        (timed_out, "bin", "batch", "cut_short"), *[(requeued, "bin", "batch", "cut_short")] * 2]
    assert (cluster.folder / f"work/slurm-{finished}.out").read_text() == "2 ranks\n"
    assert {job["job_id"] for job in cluster.listed(user="bin")} == {timed_out, requeued}
    assert not cluster.ask("jsireport", "summary", "--job", finished, "../store", user="bin", check=False)
    for user in "daemon", None:
        assert cluster.ask("jsireport", "summary", "--job", finished, "../store",
                           user=user).startswith("2 ranks on 1 host")
    host, = json.loads(cluster.ask("jsireport", "hosts", "--format=json", "../store"))["hosts"]
    assert (host["jobs"], host["suspect"]) == (5, False)
    eventually(lambda: "Left alone" not in cluster.ask("jsireport", "prune", "--older-than=0", "--dry-run", "../store"))
    assert "Removed the data of 5 runs" in cluster.ask("jsireport", "prune", "--older-than=0", "../store")
    assert len(cluster.listed(user="bin")) == 3
