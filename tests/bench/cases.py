"""What is measured. A new case is one function here and one line in CASES; its docstring is its help."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from answers import PackageKey, packages_in
from corpus import Corpus
from malware import malware_case
from measure import Case, Entry
from oversized import oversized_image
from registry import Registry
from scanners import Kingfisher, Peer, Syft, Tidewaiter, Trivy
from workspace import Workspace


@dataclass(frozen=True)
class Bench:
    workspace: Workspace
    corpus: Corpus
    ours: Tidewaiter
    peers: list[Peer]
    cleanup: ExitStack
    """Closed when the case has been measured."""

    def scanners(self, without: type[Peer] | None = None) -> list[Tidewaiter | Trivy | Kingfisher]:
        """Tidewaiter first, then the peers that look for secrets."""
        peers = (peer for peer in self.peers if isinstance(peer, Trivy | Kingfisher))
        return [self.ours, *(peer for peer in peers if type(peer) is not without)]


def image(bench: Bench) -> Case:
    """The newest image, with an empty cache."""
    newest = bench.corpus.newest()
    ours, *peers = (Entry(scanner.name, [scanner.image(newest)]) for scanner in bench.scanners())
    return Case(f"{newest.image.tag}, cold", ours, peers, goal=3, slow_peers=[Kingfisher.name])


def versions(bench: Bench) -> Case:
    """Every version in turn, one command each, with one cache."""
    history = bench.corpus.versions()
    ours, *peers = (Entry(scanner.name, [scanner.image(each) for each in history]) for scanner in bench.scanners())
    title = f"{history[0].image.tag} to {history[-1].image.tag} in turn"
    return Case(title, ours, peers, goal=5, slow_peers=[Kingfisher.name])


def timeline(bench: Bench) -> Case:
    """Every version by one `history` command. Tidewaiter only: the peers' way is `versions`."""
    return Case("every version's findings", Entry(bench.ours.name, [bench.ours.history(bench.corpus.versions())]))


def repeat(bench: Bench) -> Case:
    """The newest image a second time. Kingfisher keeps no results, so it sits out."""
    newest = bench.corpus.newest()
    scans = {scanner.name: [scanner.image(newest)] for scanner in bench.scanners(without=Kingfisher)}
    ours, *peers = (Entry(name, scan, first=scan) for name, scan in scans.items())
    return Case(f"{newest.image.tag} again", ours, peers, goal=4)


def tree(bench: Bench) -> Case:
    """The newest image's files, unpacked."""
    ours, *peers = (Entry(scanner.name, [scanner.files(bench.corpus.tree())]) for scanner in bench.scanners())
    return Case(f"{bench.corpus.newest().image.tag} unpacked", ours, peers, goal=3)


def packages(bench: Bench) -> Case:
    """Every package archive, in one command. Trivy opens no archives, so it sits out."""
    archives = bench.corpus.packages()
    ours, *peers = (Entry(scanner.name, [scanner.files(*archives)]) for scanner in bench.scanners(without=Trivy))
    return Case(f"{len(archives)} archives", ours, peers, goal=3)


def registry(bench: Bench) -> Case:
    """The newest image, pulled from a registry on this machine. Tidewaiter only."""
    newest = bench.corpus.newest()
    server = bench.cleanup.enter_context(Registry.start(bench.workspace.scratch))
    scan = bench.ours.pull(server.push(newest.image, "app"), newest.planted)
    return Case(f"{newest.image.tag} over loopback", Entry(bench.ours.name, [scan]))


def large(bench: Bench) -> Case:
    """An image with a 4 GB file and a 300 MB zip, to show that memory does not grow. Tidewaiter only."""
    scan = bench.ours.image(oversized_image(bench.workspace.root / "large"))
    return Case("a 4 GB file and a 300 MB zip", Entry(bench.ours.name, [scan]))


def inventory(bench: Bench) -> Case:
    """The newest image's packages, as CycloneDX. Tidewaiter must list 97% of those that both peers do."""
    newest = bench.corpus.newest().image
    peers = [peer for peer in bench.peers if isinstance(peer, Trivy | Syft)]
    # Alone, a peer also lists test fixtures and Maven groups that it has guessed.
    listed: list[set[PackageKey]] = []
    for peer in peers:
        scan = replace(peer.inventory(newest), check=lambda sbom: listed.append(packages_in(sbom)))
        scan.run(bench.workspace.memory)
    expected = set.intersection(*listed) if listed else set()
    ours = Entry(bench.ours.name, [bench.ours.inventory(newest, expected)])
    entries = [Entry(peer.name, [peer.inventory(newest)]) for peer in peers]
    return Case(f"{newest.tag}, cold", ours, entries, goal=2, slow_peers=[Syft.name])


def together(bench: Bench) -> Case:
    """The newest image under every scanner that reads bytes, against Tidewaiter's own search for secrets alone."""
    newest = bench.corpus.newest()
    ours = Entry(bench.ours.name, [bench.ours.image(newest, "secrets,malware,inventory")])
    alone = Entry("Secrets alone", [bench.ours.image(newest)])
    return Case(f"{newest.image.tag}, all built-in scanners", ours, [alone], allowance=1.5)


def malware(bench: Bench) -> Case:
    """Every tenth npm package, searched for malware with one command each."""
    return malware_case(bench.corpus, bench.ours, with_peer=bool(bench.peers))


CASES: dict[str, Callable[[Bench], Case]] = {
    "image": image,
    "versions": versions,
    "timeline": timeline,
    "repeat": repeat,
    "tree": tree,
    "packages": packages,
    "registry": registry,
    "large": large,
    "inventory": inventory,
    "together": together,
    "malware": malware,
}
