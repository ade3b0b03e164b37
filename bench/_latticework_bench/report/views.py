"""What a report shows, in order. Each view gives one table and one plot."""

from collections.abc import Sequence
from dataclasses import dataclass

from _latticework_bench.report.points import Point, best
from _latticework_bench.results import Measurement

USUAL_PAIRS = 200_000

# For each operation and each series, the point at each x.
Grid = dict[str, dict[str, dict[int, Point]]]


def _is_small_index(one: Measurement) -> bool:
    """Tests of a smaller index than the usual must not pass for the same thing."""
    is_fold = "queries" in one.sweep and one.device != "reference" and not one.emulated
    return is_fold and one.sweep.get("pairs", USUAL_PAIRS) != USUAL_PAIRS


@dataclass(frozen=True)
class View:
    """Some of a study's measurements, against one swept variable or none."""

    name: str
    study: str
    title: str
    caption: str
    x: str | None = None
    operations: tuple[str, ...] = ()  # All, if it is empty.
    ratios: tuple[str, ...] = ()
    is_median: bool = False
    scheme: str = ""  # Which one all its subjects are, if they do not say.
    is_plotted: bool = True

    def grid(self, points: Sequence[Point]) -> Grid:
        """Pick its points. Of two for one place, the better stands."""
        grid: Grid = {operation: {} for operation in self.operations}
        for point in points:
            one = point.measurement
            x = one.threads if self.x == "threads" else one.sweep.get(self.x) if self.x else 0
            is_its_own = one.study == self.study
            if is_its_own and x is not None and (one.operation in grid or not self.operations):
                is_small = self.x != "pairs" and _is_small_index(one)
                size = [f"{one.sweep['pairs']:,} pairs"] if is_small else []
                name = ", ".join([one.subject, *point.where(self.x != "threads"), *size])
                series = grid.setdefault(one.operation, {}).setdefault(name, {})
                series[x] = best([point, series.get(x, point)], is_median=self.is_median) or point
        return {operation: series for operation, series in grid.items() if series}


VIEWS = (
    View(
        "ladder",
        "ladder",
        "One test, from a full product to the fold",
        "A test checks one keyword of one message, which is called a pair. Each row changes the "
        "algorithm or the hardware. The index has 200,000 pairs of ntru-1024, unless a row gives "
        "another number. The reference device is slow, so the study gives it fewer pairs.",
        ratios=("T", "read"),
        scheme="ntru-1024",
    ),
    View(
        "peks",
        "peks",
        "PEKS operations",
        "These are medians, for one key or one keyword. Encryption and the test run in batches "
        "that fit in a cache. paper-512 and paper-1024 are the paper's own parameter sets. BCOP "
        "is the original scheme. It and Gentry's use pairings, here on the curve BLS12-381. "
        "Deterministic tags are keyed hashes, which show the server which keywords are equal. "
        "Those three are called from Python.",
        operations=("keygen", "encrypt", "trapdoor", "test"),
        ratios=("T",),
        is_median=True,
    ),
    View(
        "sizes",
        "sizes",
        "PEKS sizes",
        "The sizes leave out the files' headers. For packed-2048, the ciphertext is one keyword's "
        "share of a message that has 200 keywords.",
        operations=("public key", "secret key", "ciphertext", "trapdoor"),
    ),
    View(
        "ese",
        "ese",
        "Deterministic search",
        "Efficiently searchable encryption (ESE) gives equal keywords equal ciphertexts. So a "
        "search is a look-up, and the server sees which messages share each word. These are "
        "medians for one keyword. Encryption and decryption run in batches of 256, and decryption "
        "encrypts again as a check. The parameters are this project's, and NTRU's security was not "
        "estimated.",
        ratios=("T",),
        is_median=True,
        is_plotted=False,
    ),
    View(
        "pairs",
        "pairs",
        "One search, against the number of pairs",
        "Each column is a size of the index. A small index fits in a cache, where a plain read is "
        "far faster than from memory.",
        x="pairs",
        ratios=("read",),
    ),
    View(
        "queries",
        "queries",
        "One test, against the queries in a pass",
        "Each column is a number of queries that share one pass over the index, and each cell is "
        "the time to test one pair for one query. The index has 200,000 pairs, unless a row gives "
        "another number. The reference device is slow, so the study gives it fewer pairs.",
        x="queries",
        ratios=("T",),
    ),
    View(
        "threads",
        "threads",
        "Threads",
        "Each column is a number of threads. The times are for encrypting one keyword, for one "
        "test, and for one product of polynomials of degree 1,024.",
        x="threads",
        ratios=("read",),
    ),
    View(
        "indexes",
        "indexes",
        "The indexes, side by side",
        "The same mail is sealed by the command with each index. A size is that of the whole "
        "archive, and the memory includes the workers. One keyword is a word that about one "
        "message in 25 has, in an archive that is already open. A start is the time of the command "
        "with only --version. notmuch encrypts nothing, and its size includes the mail itself.",
        ratios=("mail", "pairs", "start", "keyword"),
        is_plotted=False,
    ),
    View(
        "mailbox",
        "mailbox",
        "A mailbox, with a row for each pair and with the packed index",
        "Mail is sealed into files and searched through the Python package. One parsing is the "
        "time that one thread takes merely to parse the same mail with Python's email package "
        "(compat32) and cut it into keywords. Each query is a word that about one message in 25 "
        "has. To encrypt a keyword is the scheme alone, on the mail's keywords in their order.",
        x="messages",
        ratios=("parsing", "read", "ntru-1024", "T"),
        is_plotted=False,
    ),
    View(
        "corpus",
        "corpus",
        "Whole commands on generated mail",
        "Each column is a number of generated messages. In the row for a search from the disk, "
        "none of the index is in memory at the start, and a read is the time to read the same "
        "files from the disk.",
        x="messages",
        ratios=("read",),
        is_plotted=False,
    ),
    View(
        "server",
        "server",
        "The server",
        "The clients use TLS on the loopback address, and share the server's cores. A local query "
        "is the same search with no server.",
        x="pairs",
        operations=("a remote query", "each of 32 clients' queries"),
        ratios=("local", "one client"),
        is_plotted=False,
    ),
    View(
        "dissection",
        "server",
        "The parts of a remote query",
        "These are medians. The row for the network is all the time outside the server's search: "
        "TLS, HTTP and JSON, on one machine. The row for the disk is the extra time that the "
        "first query takes when none of the index is in memory.",
        x="pairs",
        operations=("dissection",),
        is_median=True,
    ),
    View(
        "network",
        "network",
        "A query and an upload over a network, emulated",
        "A relay on the loopback address adds 12.6 ms each way and paces the data to 75 Mbit/s, as "
        "in the PEKS paper. A new connection costs a round trip for TCP and another for TLS. These "
        "are medians. The total is that of a query's four parts, when none of the index is in "
        "memory. The upload stores a line with one word.",
        x="pairs",
        is_median=True,
        is_plotted=False,
    ),
    View(
        "abe",
        "abe",
        "CP-ABE, against the number of attributes",
        "These are medians of single calls, and ± gives half the distance between the quartiles. "
        "The policy requires every attribute. abe-2048 is this project's scheme, and the others "
        "use pairings. Its decrypt encrypts again as a check against chosen ciphertexts. The "
        "pairing schemes have no such check. Nor has the unchecked decrypt, which is timed in a "
        "large batch.",
        x="attributes",
        operations=("setup", "keygen", "encrypt", "decrypt", "unchecked decrypt"),
        is_median=True,
    ),
    View(
        "kp-abe",
        "kp-abe",
        "Key-policy ABE, against the number of attributes",
        "Here the key has the policy, which requires every attribute, and the capsule has the "
        "attributes. All these schemes use pairings. Where half of LSW10's leaves are negated, the "
        "capsule has the other half. The figures are medians, as for CP-ABE.",
        x="attributes",
        operations=("setup", "keygen", "encrypt", "decrypt"),
        is_median=True,
    ),
    View(
        "authorities",
        "authorities",
        "ABE with five authorities, against the number of attributes",
        "The attributes are spread evenly, and the policy requires them all. The rows for "
        "authorities are for setting all five up. Only MKE08 and BDABE also have a central setup. "
        "MKE08's master can open everything, and so can every authority of BDABE, whose blockchain "
        "is left out. The figures are medians, as for CP-ABE.",
        x="attributes",
        operations=("setup", "authorities", "keygen", "encrypt", "decrypt"),
        is_median=True,
    ),
    View(
        "abe-sizes",
        "growth",
        "ABE sizes, against the number of attributes",
        "The policy requires every attribute. For abe-2048 these are whole files, with an empty "
        "message. For the schemes that use pairings, they are the group elements alone.",
        x="attributes",
    ),
    View(
        "lwe-peks",
        "lwe-peks",
        "LWE-PEKS",
        "The times are for one key or one keyword. The test runs over an index far larger than a "
        "cache, except on the reference device.",
        operations=("keygen", "encrypt", "trapdoor", "test"),
        ratios=("T", "read"),
        is_plotted=False,
    ),
    View(
        "lwe-peks-sizes",
        "lwe-peks",
        "LWE-PEKS sizes",
        "The sizes leave out the files' headers.",
        operations=("public key", "secret key", "a ciphertext", "a trapdoor"),
        is_plotted=False,
    ),
    View(
        "rhibe",
        "rhibe",
        "The revocable HIBE",
        "These are medians of single calls. They leave out writing the ledger and encrypting the "
        "message's own bytes. The depth is the number of names in the child's identity. Nobody is "
        "revoked, so an update has only one node. An update is at the depth of the children whom "
        "it serves. WZH+ encrypts one bit at toy size, in NumPy, whose linear algebra may use "
        "several threads. Klein's sampler in doubles replaces its paper's Hermite normal forms and "
        "4,096-bit floats, and its encryption finds the recipient's matrices at hand.",
        operations=("setup", "derive", "key update", "period key", "encrypt", "decrypt"),
        ratios=("T",),
        is_median=True,
        is_plotted=False,
    ),
    View(
        "rhibe-sizes",
        "growth",
        "HIBE sizes, against the depth",
        "For rhibe-2048 these are whole files, with an empty message, and a key includes the "
        "public key. WZH+ is at toy size, with 8 bytes for each number. Nobody is revoked.",
        x="depth",
        is_plotted=False,
    ),
    View(
        "rank-abe",
        "rank-abe",
        "Rank-metric encryption",
        "These are medians of single calls with ten attributes. They leave out encrypting the "
        "message's own bytes. Each row names the instructions that it uses for carry-less "
        "multiplication. Decryption includes encrypting again, as a check.",
        operations=("keygen", "encrypt", "decrypt"),
        ratios=("T",),
        is_median=True,
    ),
    View(
        "rank-sizes",
        "growth",
        "Rank-metric sizes",
        "These are whole files, with an empty message. They do not depend on the attributes.",
        operations=("a public key", "a secret key", "a ciphertext"),
        is_plotted=False,
    ),
    View(
        "ntt",
        "ntt",
        "One polynomial, against its degree",
        "Each column is a degree n, and each cell is the time for one polynomial of a large "
        "batch. A convolution multiplies them all by the same polynomial. One copy is the time "
        "merely to copy the same bytes. On a GPU the batch is already in its memory, and cuFFT "
        "transforms the same number of coefficients, as n/2 complex doubles.",
        x="n",
        operations=("transform", "convolution"),
        ratios=("copy",),
    ),
    View(
        "ntt-batch",
        "ntt",
        "One polynomial of degree 1,024, against the batch",
        "Each column is the number of polynomials in one call, and each cell is the time for one "
        "of them. A convolution multiplies them all by the same polynomial. The call is cut into "
        "tiles, and that polynomial is transformed once for each tile.",
        x="batch",
        operations=("transform by batch", "convolution by batch"),
    ),
    View(
        "tfhe-ntt",
        "tfhe-ntt",
        "Convolution beside tfhe-ntt",
        "The times are for one polynomial of degree n, and cover the whole Python call, which "
        "writes to an array that it is given. They are compared with version 0.7.1 of the Rust "
        "crate tfhe-ntt, which is built for the same CPU and works in place.",
        x="n",
        ratios=("tfhe-ntt",),
        is_plotted=False,
    ),
    View(
        "gpu-search",
        "gpu",
        "One search on a GPU: resident, streamed, and the CPU",
        "Resident rows stay in the GPU's memory, and streamed rows are copied there for every "
        "search. The CPU searches the rows in place. On a GPU, a read is half the time of a copy "
        "within its memory.",
        x="pairs",
        scheme="ntru-1024",
        ratios=("read",),
    ),
    View(
        "gpu-convolution",
        "gpu",
        "One convolution on a GPU: resident, streamed, and the CPU",
        "The polynomials have degree 1,024. A resident batch stays in the GPU's memory. A "
        "streamed batch is copied there, and its result is copied back.",
        x="batch",
    ),
    View(
        "gpu-kernels",
        "gpu",
        "The GPU's other kernels",
        "Each time is for one test or one polynomial, with the data in the GPU's memory. A read is "
        "that of the whole index, shared among the keys of the pass.",
        operations=("kernel",),
        ratios=("read", "copy"),
        is_plotted=False,
    ),
    View(
        "kernels",
        "kernels",
        "CUDA kernels, emulated",
        "These are counts from the emulator ptxrun, and not times. The instructions are the PTX "
        "instructions that a warp executes for one test, capsule or polynomial. The traffic is "
        "the global memory that is touched, cached or not, divided by the size of the data: the "
        "rows, or the operands and the result. So 1 means that each byte is touched once.",
        is_plotted=False,
    ),
)
