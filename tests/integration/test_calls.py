"""What the wrappers count, against sums worked out from the programs' source."""
import re

import pytest

from lab import MPIS, PROGRAMS, PYTHON, STACK, by, counted, json_lines, line_of, needs, tool


def calls(lab):
    return counted(lab.report("summary"))


def pairs(lab):
    return {(pair["src"], pair["dst"]): (pair["messages"], pair["bytes"]) for pair in lab.report("comm")["pairs"]}


def received(lab, rank):
    """The sender, tag and size of each traced receive."""
    found = re.findall(r"received peer=(\d+) tag=(\d+) .*?bytes=(\d+)", lab.records(rank))
    return [tuple(map(int, each)) for each in found]


def play(lab, scene, mpi=MPIS[0], options="--full", ranks=3):
    return lab.profile(ranks, options, lab.build("traffic.c", "-w", mpi=mpi), scene, mpi=mpi)


def test_ranks_that_are_not_traced_count_exactly(lab, mpi):
    lab.profile(3, "--sample-ranks=none --promote=off", lab.build("steps.c", mpi=mpi), 50, mpi=mpi)
    assert calls(lab) == {"MPI_Init": (3, 0), "MPI_Sendrecv": (150, 120000), "MPI_Allreduce": (150, 600),
                          "MPI_Finalize": (3, 0)}
    assert pairs(lab) == {(0, 1): (50, 40000), (1, 2): (50, 40000), (2, 0): (50, 40000)}
    summary = lab.report("summary")
    assert summary["complete"] and not any(rank["samples"] or rank["events"] for rank in summary["per_rank"])


def test_wildcards_give_the_real_sender_tag_and_size(lab, mpi):
    play(lab, "wildcards", mpi)
    assert received(lab, 1) == [(0, 70, 20), (2, 9, 8)]


def test_null_peers_and_cancelled_receives_are_no_messages(lab, mpi):
    play(lab, "no_messages", mpi)
    assert pairs(lab) == {} and received(lab, 1) == []
    assert calls(lab)["MPI_Irecv"] == (6, 0)


def test_peers_are_world_ranks(lab, mpi):
    play(lab, "communicators", mpi)
    assert pairs(lab) == {(2, 1): (1, 4), (0, 2): (1, 8)}
    assert received(lab, 2) == [(0, 0, 8)]
    ids = [re.search(rf"{end} peer=.*?communicator=(\w+)", lab.records(rank))[1]
           for end, rank in (("sent", 0), ("received", 2), ("sent", 2), ("received", 1))]
    assert ids[0] == ids[1] != ids[2] == ids[3]


def test_reused_handles_leave_nothing_stale(lab, mpi):
    play(lab, "reused_handles", mpi, "")
    assert pairs(lab) == {(0, 1): (5, 4 * (2 + 4 + 6 + 8 + 10)), (0, 2): (5, 4 * (1 + 3 + 5 + 7 + 9))}


def test_small_sends_that_share_a_request_keep_their_peers_and_finish_once(lab, mpi):
    play(lab, "shared_requests", mpi)
    assert pairs(lab) == {(sender, peer): (1, 4 + 4 * peer) for sender in range(3) for peer in range(3)}
    finished = re.findall(r"send_finished peer=(\d+) .*?bytes=(\d+)", lab.records(0))
    assert len(set(finished)) == len(finished) > 0 and set(finished) <= {("0", "4"), ("1", "8"), ("2", "12")}


def test_each_start_is_a_message_and_a_matched_probe_a_receive(lab, mpi):
    play(lab, "persistent_and_matched", mpi)
    assert pairs(lab) == {(0, 1): (5, 500), (1, 2): (5, 500), (2, 0): (5, 500)}
    assert received(lab, 1) == [(0, 1, 100)] * 5


def test_collectives_count_what_each_rank_gives_and_ignore_what_mpi_ignores(lab, mpi):
    play(lab, "collectives", mpi)
    integers = {"Bcast": 10, "Reduce": 30, "Gatherv": 6, "Scatterv": 6, "Scatter": 6, "Allgather": 15, "Alltoall": 36,
                "Alltoallv": 18, "Reduce_scatter": 18, "Iallreduce": 21, "Neighbor_alltoall": 18}
    seen = calls(lab)
    assert {name: seen[f"MPI_{name}"] for name in integers} == {name: (3, 4 * n) for name, n in integers.items()}


def test_one_sided_and_file_calls_count_without_what_they_call_inside(lab, mpi):
    play(lab, "windows_and_files", mpi)
    assert calls(lab) == {"MPI_Init_thread": (3, 0), "MPI_Win_allocate": (3, 0), "MPI_Win_fence": (6, 0),
                          "MPI_Put": (3, 72), "MPI_Win_free": (3, 0), "MPI_File_open": (3, 0),
                          "MPI_File_write_at_all": (3, 1200), "MPI_File_close": (3, 0), "MPI_Finalize": (3, 0)}


def test_sizes_have_64_bits(lab, mpi):
    play(lab, "huge_type", mpi, ranks=1)
    assert calls(lab)["MPI_Send"] == (1, 4 << 30)


def test_wrong_arguments_get_the_librarys_own_errors(lab, mpi):
    play(lab, "wrong_arguments", mpi)
    seen = calls(lab)
    assert (seen["MPI_Send"], seen["MPI_Ssend"], seen["MPI_Barrier"]) == ((12, 0), (3, 0), (3, 0))
    assert pairs(lab) == {}


def test_threads_that_call_at_once_lose_no_count(lab, mpi):
    play(lab, "threads", mpi, ranks=1)
    assert calls(lab)["MPI_Isend"] == (2000, 8000) and pairs(lab) == {(0, 0): (2000, 8000)}
    assert len(received(lab, 0)) == 2000


def test_a_full_trace_keeps_a_large_wait_of_a_second_thread(lab):
    play(lab, "large_wait_among_threads", ranks=1)
    assert len(received(lab, 0)) > 2500  # The table of requests loses a few of the 3,000.


def test_threads_beyond_the_table_are_still_counted(lab, mpi):
    play(lab, "many_threads", mpi, ranks=1)
    seen = calls(lab)
    assert [seen[f"MPI_{name}"] for name in ("Send", "Isend", "Recv", "Mrecv", "Wait")] == [
        (200, 1600), (200, 800), (100, 0), (100, 0), (200, 0)]
    assert pairs(lab) == {(0, 0): (201, 804)}
    assert any("live threads" in warning for warning in lab.report("summary")["warnings"])


def test_a_failed_probe_beyond_the_table_takes_no_message(lab, mpi):
    play(lab, "many_threads", mpi, ranks=1)
    sent, got = re.findall(r"(?:sent|received) peer=0 tag=200 .*?number=(\d+)", lab.records(0))
    assert sent == got


def test_a_type_and_a_communicator_may_be_freed_during_another_threads_call(lab, mpi):
    lab.profile(1, "", lab.build("traffic.c", "-w", mpi=mpi), "threads_that_free", mpi=mpi,
                MALLOC_PERTURB_="165", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")  # which spoil what is freed
    assert calls(lab)["MPI_Ssend"] == (10, 220) and pairs(lab) == {(0, 0): (10, 220)}


def test_sites_beyond_the_table_are_still_counted(lab):
    play(lab, "many_sites", options="", ranks=1)
    seen = calls(lab)
    assert (seen["MPI_Send"], seen["MPI_Barrier"]) == ((8192, 32768), (5000, 0))
    assert any("filled up" in warning for warning in lab.report("summary")["warnings"])


def test_communicators_beyond_the_table_are_still_translated(lab, mpi):
    play(lab, "many_communicators", mpi, "", ranks=2)
    assert pairs(lab) == {(0, 0): (1500, 6000), (1, 1): (1500, 6000)}


def test_a_site_with_two_callers_says_so(lab):
    play(lab, "two_callers", ranks=1)
    assert re.search(r"site \d+ MPI_Barrier.* shared", lab.records(0))


def test_backtrace_tells_the_callers_apart(lab):
    play(lab, "two_callers", options="--full --backtrace", ranks=1)
    events = lab.records(0, "--backtrace").partition("\nwindow")[2]
    assert events.count("first_caller") >= 500 and events.count("second_caller") >= 500


def test_a_long_trace_gives_back_order_tags_and_sizes_exactly(lab, mpi):
    printed = lab.profile(1, "--full", lab.build("sequence.c", "-w", mpi=mpi), mpi=mpi).stdout
    assert received(lab, 0) == [(0, *map(int, line.split())) for line in printed.splitlines()]


def test_a_long_call_among_untimed_ones_is_not_missed(lab):
    play(lab, "long_call_among_quick_ones", options="--sample-ranks=none --promote=off --budget=0.01%", ranks=2)
    summary = lab.report("summary", "--ranks=0")
    receives = by("name", summary["calls"])["MPI_Recv"]
    assert receives["count"] == 3000000 and 0.9 < receives["time_s"] < summary["wall_s"]
    assert any("thinned" in warning for warning in summary["warnings"])


def test_every_poll_counts_and_a_loop_of_them_is_waiting(lab, mpi):
    polls = by("rank", json_lines(play(lab, "polling", mpi, ranks=2).stdout))[0]["polls"]
    summary = lab.report("summary", "--ranks=0")
    assert by("name", summary["calls"])["MPI_Test"]["count"] == polls
    rank = summary["per_rank"][0]
    assert rank["mpi_s"] > 4 * rank["compute_s"] and rank["events"] < 10


def test_sessions_and_large_counts(lab, mpi):
    program = lab.build("sessions.c", mpi=mpi)
    if lab.profile(2, "", program, mpi=mpi, status=None).returncode == 77:
        pytest.skip("this MPI is older than version 4")
    assert calls(lab)["MPI_Send_c"] == (1, 80) and pairs(lab) == {(0, 1): (1, 80)}
    assert [rank["ended"] for rank in lab.report("summary")["per_rank"]] == ["finalized"] * 2


@pytest.mark.skipif("openmpi" not in MPIS, reason="Debian's MPICH cannot spawn")
def test_a_spawned_job_is_a_run_of_its_own(lab):
    lab.run(["jsirun", tool("mpirun", "openmpi"), "-np", 3, lab.build("traffic.c", "-w"), "spawn"],
            OMPI_MCA_btl="self,vader,tcp", OMPI_MCA_btl_tcp_if_include="lo")
    reports = [lab.report("summary", of=run) for run in lab.runs()]
    assert sorted((report["rank_count"], report["complete"]) for report in reports) == [(2, True), (3, True)]


@pytest.mark.parametrize("binding", ["HEADER", "MODULE", "F08"])
def test_fortran_calls_count_once_at_their_own_lines(lab, mpi, binding):
    if STACK and binding != "HEADER" and not (STACK / "bin/gfortran").exists():
        pytest.skip("this MPI's modules are another gfortran's")
    lab.profile(2, "", lab.build("bindings.F90", f"-D{binding}", "-fallow-argument-mismatch", "-w", mpi=mpi), mpi=mpi)
    assert calls(lab) == {"MPI_Init": (2, 0), "MPI_Irecv": (40, 0), "MPI_Isend": (40, 1600), "MPI_Waitall": (40, 0),
                          "MPI_Barrier": (80, 0), "MPI_Allgather": (40, 320), "MPI_Finalize": (2, 0)}
    lines = {site["location"]["line"] for site in lab.report("comm")["sites"] if site["call"] == "MPI_Barrier"}
    assert lines == {line_of("bindings.F90", "one barrier"), line_of("bindings.F90", "another barrier")}
    lines = [site["location"]["line"] for site in lab.report("comm")["sites"] if site["call"] == "MPI_Finalize"]
    assert lines == [line_of("bindings.F90", "from C")]


def test_python_loads_mpi_late_and_is_counted_all_the_same(lab):
    needs(PYTHON, "-c", "import mpi4py")
    lab.profile(2, "", PYTHON, PROGRAMS / "objects.py")
    seen = {name.removesuffix("_c"): sums for name, sums in calls(lab).items()}
    assert [seen[f"MPI_{name}"][0] for name in ("Send", "Mprobe", "Mrecv", "Barrier")] == [10, 10, 10, 20]
    assert len(lab.runs()) == 1
