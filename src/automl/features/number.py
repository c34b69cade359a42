"""Numbers: cleaning steps and encodings. Each works on several columns at once."""

from collections.abc import Callable, Sequence

import numpy as np

from automl.arrays import Array, spread_rows
from automl.features.fold import Fold
from automl.features.keys import Exact, Grouping
from automl.features.levels import encode_levels
from automl.features.matrix import Block, Node
from automl.packing import stored
from automl.table.columns import Table

_SAMPLE_ROWS = 20_000
_BINS = 16
_RAMPS = 8


@stored
class Values:
    columns: list[str]

    def __call__(self, table: Table) -> Array:
        return np.array([table.values(name) for name in self.columns]).T


@stored
class Limited:
    """Values outside the limits become the limit, or missing."""

    source: Node
    low: Array
    high: Array
    to_missing: bool

    def __call__(self, table: Table) -> Array:
        values = self.source(table)
        clipped: Array = np.clip(values, self.low, self.high)
        return np.where(clipped == values, values, np.nan) if self.to_missing else clipped


@stored
class WithoutSentinel:
    source: Node
    sentinels: Array

    def __call__(self, table: Table) -> Array:
        values = self.source(table)
        return np.asarray(np.where(values == self.sentinels, np.nan, values))


@stored
class Imputed:
    source: Node
    fill: Array

    def __call__(self, table: Table) -> Array:
        values = self.source(table)
        return np.where(np.isnan(values), self.fill, values)


@stored
class GapFlags:
    source: Node
    places: Array

    def __call__(self, table: Table) -> Array:
        return np.asarray(np.isnan(self.source(table)[:, self.places]), np.float32)


@stored
class Curved:
    source: Node
    curve: str

    def __call__(self, table: Table) -> Array:
        return _CURVES[self.curve](self.source(table))


@stored
class Scaled:
    """Centred and scaled, with gaps at the centre. It stays near the range it was trained on."""

    source: Node
    centre: Array
    scale: Array
    low: Array
    high: Array

    def __call__(self, table: Table) -> Array:
        return self.of(self.source(table))

    def of(self, values: Array) -> Array:
        values = (np.clip(values, self.low, self.high) - self.centre) / self.scale
        return np.asarray(np.where(np.isnan(values), 0, values))


@stored
class Ranked:
    """Each value's share of the training values below it, scaled to unit variance."""

    source: Node
    knots: list[Array]
    ranks: list[Array]

    def __call__(self, table: Table) -> Array:
        pairs = zip(self.source(table).T, self.knots, self.ranks, strict=True)
        ranked = np.array([np.interp(values, knots, ranks) for values, knots, ranks in pairs]).T
        return np.where(np.isnan(ranked), 0, ranked)


@stored
class Binned:
    source: Node
    edges: list[Array]

    def __call__(self, table: Table) -> Array:
        values = self.source(table)
        bins = [edges.searchsorted(each) for each, edges in zip(values.T, self.edges, strict=True)]
        return np.where(np.isnan(values), np.nan, np.array(bins).T)


@stored
class Ramps:
    """Bins for dense models: a column that climbs from 0 to 1 across each bin."""

    source: Node
    places: Array
    starts: Array
    widths: Array

    def __call__(self, table: Table) -> Array:
        ramps = np.clip((self.source(table)[:, self.places] - self.starts) / self.widths, 0, 1)
        return np.asarray(np.where(np.isnan(ramps), 0, ramps - 0.5))


_CURVES: dict[str, Callable[[Array], Array]] = {
    "log": lambda values: np.sign(values) * np.log1p(np.abs(values)),
    "sqrt": lambda values: np.sign(values) * np.sqrt(np.abs(values)),
    "fraction": lambda values: np.round(values % 1, 6),
    "soft_clip": lambda values: values / np.sqrt(1 + (values / 3) ** 2),
}


def number_blocks(
    fold: Fold, columns: tuple[str, ...], cleaning: tuple[str, ...], encoding: str, dense: bool
) -> list[Block]:
    """One encoding of these columns. The encoding "flag" marks the gaps that cleaning filled."""
    if encoding == "category":
        cleaned = [_cleaned(fold, [name], cleaning) for name in columns]
        encodings = ("native",) if dense else ("target", "count")
        groups = [Grouping.of(Exact(node), fold.train) for node in cleaned]
        return [block for each in groups for block in encode_levels(fold, each, encodings, dense)]
    if encoding == "flag":
        gappy = _cleaned(fold, columns, [step for step in cleaning if step not in _FILLS])
        by_chunk = [np.isnan(gappy(rows)).any(axis=0) for rows in fold.train.chunks()]
        places = np.flatnonzero(np.any(by_chunk, axis=0))
        return [fold.block(GapFlags(gappy, places))] if len(places) else []
    return [fold.block(encoded(fold, _cleaned(fold, columns, cleaning), encoding, dense))]


def encoded(fold: Fold, source: Node, encoding: str, dense: bool) -> Node:
    if encoding in _CURVES:
        source, encoding = Curved(source, encoding), "standard"
    if encoding == "binned":
        return _ramps(source, fold.train) if dense else binned(source, fold.train, _BINS)
    if not dense:
        return source
    return (
        _ranked(source, fold.population)
        if encoding == "rank"
        else _scaled(source, fold.train, encoding)
    )


def binned(source: Node, train: Table, bins: int) -> Binned:
    return Binned(source, [_knots(values, bins + 1)[:-1] for values in _filled(source, train)])


def _cleaned(fold: Fold, columns: Sequence[str], steps: Sequence[str]) -> Node:
    node: Node = Values(list(columns))
    for step in steps:
        if step == "sentinel":
            node = WithoutSentinel(
                node, np.array([fold.profiles[n].sentinel for n in columns], float)
            )
        elif step in ("clip", "replace"):
            low, high = np.array([_fences(values) for values in _filled(node, fold.train)]).T
            node = Limited(node, low, high, to_missing=step == "replace")
        elif step in _FILLS:
            node = Imputed(node, np.array([_FILLS[step](v) for v in _filled(node, fold.train)]))
    return node


def _filled(source: Node, table: Table) -> list[Array]:
    """A sample of each column's values without the gaps. An empty column gives one zero."""
    sample = source(table.take(spread_rows(len(table), _SAMPLE_ROWS)))
    present = [values[~np.isnan(values)] for values in sample.T]
    return [values.astype(np.float64) if len(values) else np.zeros(1) for values in present]


def _fences(values: Array) -> tuple[float, float]:
    """Outliers lie well beyond the middle 98%. A column that is mostly one value has none."""
    low, high = np.quantile(values, [0.01, 0.99])
    margin = (high - low) / 4 or np.inf
    return low - margin, high + margin


def _mode(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


_FILLS: dict[str, Callable[[Array], float]] = {
    "mean": lambda values: float(values.mean()),
    "median": lambda values: float(np.median(values)),
    "mode": _mode,
    "constant": lambda values: float(min(0, values.min())),
}
IMPUTATIONS = tuple(_FILLS)


def _knots(values: Array, count: int) -> Array:
    ordered = np.sort(values)
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, count).round().astype(int)])


def _scaled(source: Node, train: Table, method: str) -> Node:
    rows = [(*_centre_and_scale(v, method), v.min(), v.max()) for v in _filled(source, train)]
    centre, scale, low, high = np.array(rows).T
    margin = (high - low) / 2
    scaled = Scaled(source, centre, np.where(scale > 0, scale, 1), low - margin, high + margin)
    return Curved(scaled, "soft_clip") if method == "robust" else scaled


def _centre_and_scale(values: Array, method: str) -> tuple[float, float]:
    if method == "raw":
        # As it is, unless its size would swamp float32 sums.
        return 0.0, max(1.0, float(np.abs(values).max()) / 1e3)
    if method == "minmax":
        return values.min(), np.ptp(values)
    if method == "robust":
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        return middle, max(high - low, values.std() / 4) if high > low else 2 * values.std()
    return values.mean(), values.std()


def _ranked(source: Node, population: Table) -> Ranked:
    columns = [np.sort(values) for values in _filled(source, population)]
    knots = [_knots(values, 64) for values in columns]
    middles = [
        (values.searchsorted(at, "left") + values.searchsorted(at, "right")) / (2 * len(values))
        for values, at in zip(columns, knots, strict=True)
    ]
    return Ranked(source, knots, [(share - 0.5) * 12**0.5 for share in middles])


def _ramps(source: Node, train: Table) -> Ramps:
    knots = [_knots(values, _RAMPS + 1) for values in _filled(source, train)]
    places = np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots])
    starts = np.concatenate([each[:-1] for each in knots])
    return Ramps(source, places, starts, np.concatenate([np.diff(each) for each in knots]))
