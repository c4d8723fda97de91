import gzip
import lzma
import subprocess
from pathlib import Path

import numpy as np
import pytest

BASE = 0x7F0000000000
LANES = np.arange(32)


def traceg(lines, version=3, settings="", name="_Z4copyPfi"):
    header = (
        f"-kernel name = {name}\n-accelsim tracer version = {version}\n{settings}\n#traces format = ...\n"
    )
    warp = f"warp = 0\ninsts = {len(lines)}\n" + "".join(f"{line} \n" for line in lines)
    return f"{header}\n#BEGIN_TB\n\nthread block = 0,0,0\n\n{warp}\n#END_TB\n"


def load(addresses, pc=0x10, opcode="LDG.E", width=4, mask=0xFFFFFFFF):
    return f"{pc:04x} {mask:08x} 1 R0 {opcode} 1 R4 {width} {addresses}"


def record(addresses, opcode="LDG.E", launch=0, block=0, extra=""):
    listed = "".join(f"0x{address:016x} " for address in addresses)
    place = f"grid_launch_id {launch} - CTA {block},0,0 - warp 3"
    return f"MEMTRACE: CTX 0x000055d0 - {place} - {extra}{opcode} - {listed}\n"


def analyse(sprintnn, text, *options):
    Path("trace").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sprintnn.json("divergence", "trace", *options)


def counts(part):
    return part["requests"], part["sectors"], part["ideal"]


def misaligned(rates, seed):
    """A trace whose requests each waste one sector, with the given chances."""
    shifted = np.random.default_rng(seed).random(len(rates)) < rates
    return traceg([load(f"1 {BASE + 4 * shift:#x} 4") for shift in shifted.tolist()])


@pytest.mark.parametrize(
    ("name", "loads", "stores"),
    [("bfs-kernel-1", (180, 180, 180), (21, 21, 21)), ("debug-kernel-13", (64, 176, 176), (32, 128, 128))],
)
def test_public_traces(sprintnn, public_data, name, loads, stores):
    result = sprintnn.json("divergence", public_data / "traces" / f"{name}.traceg")
    assert (counts(result["loads"]), counts(result["stores"])) == (loads, stores)
    assert {"too short" in site["refusal"] for site in result["sites"]} == {True}


@pytest.mark.parametrize(
    ("version", "settings", "before", "after"),
    [
        ("1.2", "", "0 0 0 0 ", ""),
        (3, "", "", ""),
        (5, "-enable lineinfo = 1", "17 ", " -9"),
        (6, "-enable lineinfo = 0", "", " 0 0 NoVal"),
    ],
)
def test_every_version_and_address_mode(sprintnn, version, settings, before, after):
    lines = [
        load(f"0 {BASE:#x} {BASE + 64:#x} {BASE + 4:#x}", mask=0b10011),
        load(f"1 {BASE + 4096:#x} -128", pc=0x20, opcode="LDG.E.64", width=8),
        load(f"2 {BASE:#x} 400 -399", pc=0x30, opcode="LDG.E.S8", mask=0x80000101),
        load("2 0x0", pc=0x40, mask=0),
        load("1 0x0 128", pc=0x50, opcode="LDS"),
        load(f"1 {BASE:#x} 16", pc=0x60, opcode="STG.E.128", width=16),
        load(f"1 {BASE:#x} 0", pc=0x70, opcode="RED.E.ADD.F32"),
        load("1 0x7e0000000040 4", pc=0x80, opcode="LD.E"),
        "0090 ffffffff 0 EXIT 0 0",
    ]
    settings += "\n-shmem base_addr = 0x00007e0000000000"
    result = analyse(sprintnn, traceg([before + line + after for line in lines], version, settings))
    assert [counts(result[kind]) for kind in ("loads", "stores", "atomics")] == [
        (3, 36, 10),
        (1, 16, 16),
        (1, 1, 1),
    ]
    worst = result["sites"][0]
    assert (worst["kernel"], worst["pc"], worst["wasted"]) == ("copy(float*, int)", "0x0020", 24)
    assert worst.get("line") == (17 if version == 5 else None)
    assert "128 bytes apart" in worst["remedy"]


def test_steps_of_every_length_match_listed_addresses(sprintnn):
    rng = np.random.default_rng(0)
    stepped, listed = [], []
    for pc in range(200):
        # Few distinct addresses, so that one misread step changes the count.
        addresses = BASE + rng.choice(rng.integers(10 ** rng.integers(1, 12, size=6)), size=32)
        stepped.append(load(f"2 {addresses[0]:#x} " + " ".join(map(str, np.diff(addresses))), pc))
        listed.append(load("0 " + " ".join(map(hex, addresses)), pc))
    assert analyse(sprintnn, traceg(stepped)) == analyse(sprintnn, traceg(listed))


def test_nvbit_among_the_programs_output(sprintnn):
    text = "".join(
        [
            "starting, 3 - 2\nMEMTRACE: STARTING CONTEXT 0x55d0\n",
            "MEMTRACE: CTX 0x55d0, Inspecting CUfunction 0x1 name f<1 - 2> at address 0x2\n",
            "MEMTRACE: CTX 0x55d0 - LAUNCH - Kernel pc 0x1 - Kernel name f<1 - 2>(int, int)"
            " - grid launch id 4 - grid size 1,1,1 - block size 32,1,1 - nregs 8 - shmem 0\n",
            "no newline" + record(BASE + 4 * LANES, launch=4),
            record(
                [BASE + 2 * 64 * lane if lane < 5 else 0 for lane in LANES],
                "STG.E.U16",
                4,
                extra="pc 0xa0 - ",
            ),
            record(128 * LANES, "LDS", 4),
            record(256 + 64 * LANES, "LDGSTS.E.LTC128B.128", 4),
            record(BASE + 16 * LANES, "LDGSTS.E.LTC128B.128", 4),
        ]
    )
    result = analyse(sprintnn, text)
    assert (counts(result["loads"]), counts(result["stores"])) == ((2, 20, 20), (1, 5, 1))
    assert (result["sites"][0]["kernel"], result["sites"][0]["pc"]) == ("f<1 - 2>(int, int)", "0x00a0")


def test_nvbit_records_are_put_in_logical_order(sprintnn):
    blocks = np.random.default_rng(0).permutation(64).tolist()
    text = "".join(record(BASE + 4 * (LANES + block % 2), block=block) for block in blocks)
    assert analyse(sprintnn, text)["sites"][0]["regular"]


def test_the_same_from_every_container(sprintnn):
    text = misaligned(np.full(9000, 0.3), 1)
    plain = analyse(sprintnn, text)
    for other in (gzip.compress(text.encode()), "\ufeff" + text.replace("\n", "\r\n"), text.rstrip()):
        assert analyse(sprintnn, other) == plain
    piped = subprocess.run(
        [sprintnn.path, "divergence", "/dev/stdin"], input=text, capture_output=True, text=True
    )
    assert piped.stdout.split("\n")[1:] == sprintnn("divergence", "trace").stdout.split("\n")[1:]

    Path("run").mkdir()
    Path("run/kernel-1.traceg").write_text(text)
    Path("run/kernel-2.traceg.gz").write_bytes(gzip.compress(text.encode()))
    Path("run/kernelslist.g").write_text("MemcpyHtoD,0x00007f00,4096\nkernel-1.traceg\nkernel-2.traceg.xz\n")
    [site] = sprintnn.json("divergence", "run/kernelslist.g")["sites"]
    assert counts(site) == tuple(2 * count for count in counts(plain["loads"]))


def test_against_flags_the_windows_that_changed(sprintnn):
    rates = np.full(64 * 1024, 0.1)
    Path("reference").write_text(misaligned(rates, 1))
    rates[20 * 1024 : 23 * 1024] = 0.25
    [site] = analyse(sprintnn, misaligned(rates, 2), "--against", "reference", "--report", "page.html")[
        "sites"
    ]
    assert site["tail"]["flagged"] == [20, 21, 22]
    assert not site["regular"]
    assert "misaligned" in site["remedy"]
    page = Path("page.html").read_text()
    assert page.count("<svg") == 3
    assert "Flagged" in page

    [alone] = sprintnn.json("divergence", "trace")["sites"]
    assert "too strongly dependent" in alone["refusal"]
    assert counts(alone) == counts(site)


def test_a_regular_reference_flags_any_waste(sprintnn):
    rates = np.zeros(5 * 1024)
    Path("reference").write_text(misaligned(rates, 1))
    rates[3000] = 1
    text = misaligned(rates, 1) + traceg([load(f"1 {BASE:#x} 4")], name="<script>")
    changed, new = analyse(sprintnn, text, "--against", "reference", "--report", "page.html")["sites"]
    assert changed["tail"]["flagged"] == [2]
    assert "the reference has no site" in new["refusal"]
    assert "<script>" not in Path("page.html").read_text()


GOOD = traceg([load(f"1 {BASE:#x} 4")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("#END_TB", ""), "ends inside a thread block"),
        (GOOD.replace("insts = 1", "insts = 99999999999999"), "line 14: expected an instruction's address"),
        (GOOD.replace("insts = 1", "insts = 0"), "line 12: expected a warp"),
        (GOOD.replace("#BEGIN_TB", ""), "post-traces-processing"),
        (GOOD[:30], "before its first thread block"),
        (traceg([load(f"2 {BASE:#x} 4 4")]), "line 12: expected a step for each active lane"),
        (traceg([load("2 0x0 4 -4x" + 29 * " 4")]), "but found '-4x'"),
        (traceg([load("1 0xg 4")]), "expected an address, but found '0xg'"),
        (traceg([load("7 0x0 4")]), "address mode 7"),
        (traceg([load("1 0x0 4", width=4096)]), "4096 bytes"),
        (traceg([load("1 0x0 4", mask=2**33 - 1)]), "more than 32 lanes"),
        (record(BASE + LANES[:31]), "line 1: expected 32 addresses"),
        (2 * record(BASE + LANES).replace("\n", "\r"), "goes on after 32 addresses"),
        (record(BASE + LANES).replace(" - ", " ~ ", 1), "lacks its launch id"),
        (record(BASE + LANES) + record(BASE + LANES).replace("-", "\u2013"), "line 2: a record's fields"),
        ("MEMTRACE: CTX 0x1 - LAUNCH - x\r" + record(BASE + LANES), "carriage return"),
        ("MEMTRACE: CTX 0x1\xa0-\xa0LAUNCH\n" + record(BASE + LANES), "line 1: a record's fields"),
        ("MEMTRACE: CTX 0x1, Inspecting\n", "no MEMTRACE records"),
        ("kernel-9.traceg\n", "kernel-9.traceg: cannot open"),
        (lzma.compress(GOOD.encode()), "xz -d"),
        (gzip.compress(GOOD.encode())[:-20], "cut short"),
        ("", "Accel-Sim or NVBit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_traces(sprintnn, text, message):
    Path("trace").write_bytes(text if isinstance(text, bytes) else text.encode())
    done = sprintnn("divergence", "trace", "--report", "page.html", status=1)
    assert message in done.stderr
    assert not done.stdout
    assert not Path("page.html").exists()


@pytest.mark.parametrize(
    "options", [("--alpha", 0), ("--alpha", "nan"), ("--ranks", 0), ("--batch", 8), ("--report", "trace")]
)
def test_bad_options(sprintnn, options):
    Path("trace").write_text(GOOD)
    assert (
        options[0 if options[0] != "--report" else 1]
        in sprintnn("divergence", "trace", *options, status=2).stderr
    )
    assert Path("trace").read_text() == GOOD


@pytest.mark.parametrize(("columns", "regular"), [(13, False), (16, True)])
def test_data_gets_a_mapping(sprintnn, columns, regular):
    np.save("data.npy", np.random.default_rng(0).normal(size=(5000, 1, columns)).astype(np.float32))
    result = sprintnn.json("divergence", "data.npy", "--batch", 64, "--report", "page.html")
    [rows] = result["sites"]
    assert (rows["mapping"], rows["regular"]) == ("read in place", regular)
    plain, padded, _ = rows["candidates"]
    assert (padded["sectors"] < plain["sectors"]) != regular
    assert rows["tail"]["window"] == result["batch"] == 64
    assert "net saving" in sprintnn("divergence", "data.npy").stdout
    assert "net saving" in Path("page.html").read_text()


def test_plan_shows_the_mappings(sprintnn, monkeypatch):
    rng = np.random.default_rng(0)
    rows = [f"shop {shop % 200},{rng.random():.3f},{shop % 2}" for shop in rng.zipf(1.2, 3000)]
    Path("clicks.csv").write_text("\n".join(["shop,price,clicked", *rows]))
    options = ("clicks.csv", "--batch", 128, "--epochs", 30)
    planned = sprintnn.json("plan", "--device", "cpu", "--data", *options)["mappings"]["sites"]
    assert [site["site"] for site in planned] == ["rows of the data", "embedding of 'shop'"]
    analysed = {
        site["operation"]: site["candidates"] for site in sprintnn.json("divergence", *options)["sites"]
    }
    assert {site["site"]: site["candidates"] for site in planned} == analysed
    monkeypatch.setenv("SPRINTNN_REPLICA_BYTES", "1000")
    assert "'shop' is sharded" in sprintnn("plan", "--device", "cpu", "--ranks", 2, "--data", *options).stdout
    text = sprintnn("plan", "--workload", "table", "--device", "cpu").stdout
    assert "Read in place" in text
    assert "repack each epoch" in text
    assert "--data" in sprintnn("plan", "--workload", "table", "--target", "y", status=2).stderr


def test_images_need_no_labels(sprintnn):
    np.save("images.npy", np.zeros((64, 8, 8), np.uint8))
    # Each request takes four bytes from each of eight rows.
    assert counts(sprintnn.json("divergence", "images.npy")["loads"]) == (128, 8 * 128, 128)


def test_skewed_categories_are_sharded_with_their_hot_rows_replicated(sprintnn):
    rng = np.random.default_rng(0)
    shares = np.arange(1, 5001) ** -1.05
    shops = rng.choice(5000, size=40_000, p=shares / shares.sum())
    rows = [f"shop {shop},{rng.random():.3f},{shop % 2}" for shop in shops]
    Path("clicks.csv").write_text("\n".join(["shop,price,clicked", *rows, ",0.5,1"]))
    result = sprintnn.json("divergence", "clicks.csv", "--batch", 4096, "--ranks", 8)
    [table] = [site for site in result["sites"] if "shards" in site]
    assert table["operation"] == "embedding of 'shop'"
    assert table["mapping"] == "read in place"
    assert 2 * max(table["shards"]["buffers"]) <= table["shards"]["unreplicated_buffer"]
