"""Going back to the data around a single pulse, to refine it and to see what it is."""

import numpy as np

from unsweep.candidates import Cutout, Measurement
from unsweep.dedispersion import Dedisperser
from unsweep.folding.matching import peak_offset
from unsweep.physics import FWHM_PER_SIGMA
from unsweep.statistics import robust_sigma, without_outliers

_MOST_SUBBANDS = 32
_COLUMNS = 192  # shown
_CONTEXT = 2048  # read, for the noise and for trial DMs to slide in
_DM_TRIALS = 48
_SELF_NOISE_SNR = 30
_SPECTRUM_SNR = 15
_WIDTH_RATIOS = 1.15 ** np.arange(-7, 6)


class _Window:
    """Dedispersed sub-bands about a time, at a few samples to the pulse's width."""

    def __init__(
        self, data: Dedisperser, time_s: float, dm: float, width_s: float, bright: bool
    ) -> None:
        header = data.header
        decimation = 1 << max(0, int(width_s / header.tsamp_s / 4).bit_length() - 1)
        self.dm, self.step_s = dm, header.tsamp_s * decimation
        self.width = max(width_s / self.step_s, 1.0)
        self.start = int(time_s / self.step_s) - _CONTEXT // 2
        self.subband_mhz, self.shares = data.subband_layout(_MOST_SUBBANDS)
        self.rows = np.empty((len(self.shares), _CONTEXT), np.float32)
        data.subbands(dm, decimation, self.start, self.rows, bright=bright)
        self._inside = slice(max(0, -self.start), header.nsamples // decimation - self.start)

        # Each sub-band's baseline is the level on both sides of the pulse.
        middle, near, far = _CONTEXT // 2, int(3 * self.width) + 1, int(40 * self.width)
        sides = np.r_[max(middle - far, 0) : middle - near, middle + near : middle + far]
        sides = sides[(sides >= self._inside.start) & (sides < min(self._inside.stop, _CONTEXT))]
        if len(sides):
            total = self.rows[:, sides].sum(axis=0)
            quiet = sides[
                np.abs(total - np.median(total)) <= 3 * max(float(robust_sigma(total)), 1)
            ]
            self.rows[:, self._inside] -= self.rows[:, quiet].mean(axis=1, keepdims=True)

        delays = header.delays_s_per_dm(self.subband_mhz) / self.step_s
        self.mean_delay = float(delays.mean())
        self.delays = delays - delays.mean()
        self.sweep = float(np.ptp(delays))

    def plane(self, dms: np.ndarray, columns: int, pivot: float = 0.0) -> np.ndarray:
        """The middle `columns` summed at each DM; a pulse stays put at the band's mean delay."""
        first = (_CONTEXT - columns) // 2
        shifts = np.rint(np.outer(dms - self.dm, self.delays + pivot)).astype(int)
        windows = np.lib.stride_tricks.sliding_window_view(self.rows, columns, axis=1)
        return windows[np.arange(len(self.rows)), np.clip(first + shifts, 0, 2 * first)].sum(axis=1)

    def templates(self, columns: int, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Unit-energy Gaussians near the middle, with their centres and widths."""
        widths = np.unique(np.maximum(self.width * _WIDTH_RATIOS, 0.7))
        step = 1.0 if self.width > 5 else 0.5
        offsets = np.arange(-int(reach / step), int(reach / step) + 1) * step
        centres, widths = (a.ravel() for a in np.meshgrid(columns // 2 + offsets, widths))
        distances = ((np.arange(columns) - centres[:, None]) / widths[:, None]).astype(np.float32)
        shapes = np.exp(np.maximum(-0.5 * (FWHM_PER_SIGMA * distances) ** 2, -30))
        return shapes / np.linalg.norm(shapes, axis=1, keepdims=True), centres, widths

    def favour_bright_subbands(self, templates: np.ndarray) -> None:
        """Weight the rows by a bright pulse's spectrum, as empty ones would only blur its DM."""
        first = (_CONTEXT - templates.shape[1]) // 2
        parts = self.rows[:, first : first + templates.shape[1]] @ templates.T
        heights = parts[:, parts.sum(axis=0).argmax()]
        if heights.sum() > _SPECTRUM_SNR and len(heights) > 4:
            smooth = np.convolve(np.pad(heights / self.shares, 2, "edge"), np.ones(5), "valid")
            self.rows *= np.maximum(smooth / smooth.max(), 0)[:, None]

    def noise(self, template: np.ndarray, height: float) -> tuple[float, float]:
        """The template's noise nearby, never below the white level, and its degrees of freedom."""
        total = self.rows[:, self._inside].sum(axis=0)
        filtered = np.convolve(total, template)[len(template) // 2 :][: len(total)]
        away = np.abs(np.arange(len(total)) + self._inside.start - _CONTEXT // 2) > 2 * self.width
        count = away.sum() / (1.5 * self.width)
        if count < 2:
            return 1.0, 1.0
        ceiling = 3 * max(float(robust_sigma(filtered)), 1.0)
        sigma = float(np.sqrt(np.minimum(filtered[away] ** 2, ceiling**2).mean()))
        if height > _SELF_NOISE_SNR * sigma:
            # Cleaning leaves a slow trough around a very bright pulse, which is not noise.
            lag = int(3 * self.width)
            sigma = min(sigma, float(robust_sigma(filtered[lag:] - filtered[:-lag])) / 2**0.5)
        # Narrow pulses have much noise to compare with, and it is white unless shown otherwise.
        if count > 100:
            return max(1.0, sigma * (1 - 1.5 / count**0.5)), np.inf
        return max(1.0, sigma), count / (1 - count / 101)


def measure_pulse(
    data: Dedisperser, time_s: float, dm: float, width_s: float, snr: float = 0.0
) -> Measurement:
    """Refine a pulse's time, DM and width with a Gaussian matched filter, and cut it out."""
    bright = snr > 5 * data.header.nchans**0.5
    window = _Window(data, time_s, dm, width_s, bright)
    for reach in (4.0, 1.0) if window.sweep else ():
        columns = int(12 * window.width) // 2 * 2 + 8
        templates, centres, widths = window.templates(columns, 1.5 * window.width)
        dms = dm + np.linspace(-reach, reach, 17) * window.width / window.sweep
        window.favour_bright_subbands(templates)
        table = window.plane(np.maximum(dms, 0), columns) @ templates.T
        # Where whole-sample shifts make neighbouring trials equal, take the middle one.
        curve = np.convolve(np.pad(table.max(axis=1), 1, "edge"), [0.1, 0.8, 0.1], "valid")
        refined = max(peak_offset(dms, curve), 0.0)
        best = table[curve.argmax()].argmax()
        column = window.start + (_CONTEXT - columns) // 2 + centres[best]
        time_s = (column + 0.5 - (refined - dm) * window.mean_delay) * window.step_s
        dm, width_s = refined, widths[best] * window.step_s
        window = _Window(data, time_s, dm, width_s, bright)

    columns = int(12 * window.width) // 2 * 2 + 8
    first = (_CONTEXT - columns) // 2
    templates, centres, widths = window.templates(columns, window.width)
    parts = window.rows[:, first : first + columns] @ templates.T
    best = int(parts.sum(axis=0).argmax())
    same_width = widths == widths[best]
    centre = peak_offset(centres[same_width], parts.sum(axis=0)[same_width])
    noise, dof = window.noise(templates[best], parts[:, best].sum())
    undispersed_snr, dm_time, dm_trials = None, None, None
    if window.sweep:
        in_reach = dm * window.sweep < first
        undispersed = window.plane(np.zeros(1), columns) @ templates.T
        undispersed_snr = float(undispersed.max()) / noise * in_reach
        reach = _COLUMNS / 2 / window.sweep
        dm_trials = np.linspace(max(dm - reach, 0), dm + reach, _DM_TRIALS)
        box = max(1, round(widths[best]))
        sums = window.plane(dm_trials, _COLUMNS + 2 * box, window.mean_delay).cumsum(axis=1)
        edge = box - (box + 1) // 2
        dm_time = (sums[:, box:] - sums[:, :-box])[:, edge : edge + _COLUMNS] / box**0.5

    shown = (_CONTEXT - _COLUMNS) // 2
    sigmas = np.sqrt(window.shares).astype(np.float32)
    return Measurement(
        snr=float(parts[:, best].sum() / noise),
        dm=float(dm),
        width_s=float(widths[best] * window.step_s),
        time_s=float((window.start + first + centre + 0.5) * window.step_s),
        undispersed_snr=undispersed_snr,
        band_share=without_outliers(parts[:, best] / sigmas),
        noise_dof=dof,
        cutout=Cutout(
            start_s=(window.start + shown) * window.step_s,
            step_s=window.step_s,
            waterfall=window.rows[:, shown : shown + _COLUMNS] / sigmas[:, None],
            subband_mhz=window.subband_mhz,
            dm_time=dm_time,
            dm_trials=dm_trials,
        ),
    )
