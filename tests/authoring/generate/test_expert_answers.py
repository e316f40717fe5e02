"""Each expert kind's answer, measured by a program that gets only the question and the image file."""

import math
import re

import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import find_peaks
from skimage.feature import peak_local_max
from skimage.measure import label, regionprops
from skimage.segmentation import watershed

from tests.support.generated import SEEDS, read_lines, see
from tests.support.label_reading import nearest_word
from vialscope.authoring.generate.blots import drawing as gels
from vialscope.authoring.generate.blots.lanes import PITCH, lane_middle
from vialscope.authoring.generate.domains import DOMAINS
from vialscope.authoring.generate.flow import drawing as flow
from vialscope.authoring.generate.molecules import library, nmr
from vialscope.authoring.generate.other import elisa, roots
from vialscope.authoring.generate.plasmids import ring_map
from vialscope.authoring.generate.proteins import contact_map, ramachandran

DOMAIN_OF = {kind.name: domain.name for domain in DOMAINS for kind in domain.kinds("expert")}
PROGRAMS = {}


def measures(program):
    PROGRAMS[program.__name__] = program
    return program


def stated(question, pattern):
    return re.search(pattern, question)[1]


def pixels(image):
    return np.asarray(image, np.float32)


def middles(mask):
    """Of the runs in a row of booleans."""
    return np.array([(run.start + run.stop - 1) / 2 for (run,) in ndimage.find_objects(label(mask))])


def near(rgb, colour, within):
    return np.abs(rgb - np.array(colour, np.float32)).max(axis=-1) < within


def from_hex(colour):
    return tuple(bytes.fromhex(colour[1:]))


def lane_profiles(signal):
    """Down the middle of each lane. The median across it ignores specks."""
    gel = signal[gels.TOP + 40 : gels.TOP + gels.GEL_HEIGHT, gels.LEFT : -20]
    columns = [round(lane_middle(lane)) for lane in range(gel.shape[1] // PITCH)]
    return [np.median(gel[:, column - 14 : column + 15], axis=1) for column in columns]


def band_rows(profile, prominence):
    smooth = ndimage.gaussian_filter1d(profile, 1.5)
    return find_peaks(smooth, prominence=prominence)[0]


def band_area(profile, row):
    window = profile[row - 21 : row + 22]
    return (window - np.linspace(window[:5].mean(), window[-5:].mean(), len(window)))[5:-5].sum()


@measures
def specific_band_fold_change(question, image):
    _, wild_type, knockout, *samples = lane_profiles(255 - pixels(image))
    kept = band_rows(knockout, 16)
    (kinase,) = [band for band, row in enumerate(band_rows(wild_type, 16)) if np.abs(kept - row).min() > 15]

    def level(number):
        profile = samples[int(number) - 1]
        rows = band_rows(profile, 16)
        return band_area(profile, rows[kinase]) / band_area(profile, rows[-2])

    return level(stated(question, r"in lane (\d+)")) / level(stated(question, r"to lane (\d+)"))


@measures
def fingerprint_match(question, image):
    lanes = [band_rows(profile, 14) + 40.0 for profile in lane_profiles(pixels(image))]
    ladders = range(0, len(lanes), 9)
    smile = np.polyfit(ladders, [lanes[lane].sum() for lane in ladders], 2)
    straight = [
        rows * lanes[0].sum() / np.polyval(smile, lane) for lane, rows in enumerate(lanes) if lane % 9
    ]
    index_case = int(stated(question, r"from isolate (\d+)"))
    same = [n for n, rows in enumerate(straight, 1) if np.abs(rows - straight[index_case - 1]).max() < 3.3]
    return {str(number) for number in same if number != index_case}


@measures
def viable_cell_concentration(question, image):
    red = pixels(image)[..., 0]
    edges = middles(np.median(ndimage.maximum_filter1d(red[::8], 3), axis=0) < 0.82 * np.median(red))[
        [0, 1, 2, 3]
    ]
    smooth = ndimage.gaussian_filter(red, 1.5)
    background = ndimage.uniform_filter(red, 101)
    y, x = np.array([cell.centroid for cell in regionprops(label(smooth > background + 32))]).T
    shift = -8 if "lie on a large square's top" in question else 8
    corner = [np.isin(np.digitize(at, edges + shift), (1, 3)) for at in (x, y)]
    return (corner[0] & corner[1]).sum() / 4 * int(stated(question, r"(\d+)-fold")) * 1e4


@measures
def foci_positive_nuclei(question, image):
    rgb = pixels(image)
    mask = ndimage.gaussian_filter(rgb[..., 2], 2) > 60
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(np.pad(mask, 1, "edge"))[1:-1, 1:-1], 3)
    centres = peak_local_max(depth, min_distance=25, threshold_abs=15, exclude_border=False)
    markers = np.zeros(mask.shape, int)
    markers[tuple(centres.T)] = np.arange(1, len(centres) + 1)
    nuclei = watershed(-depth, markers, mask=mask)
    green = rgb[..., 1] - 0.55 * rgb[..., 2]
    spots = ndimage.gaussian_filter(green, 1) - ndimage.gaussian_filter(green, 5)
    foci = peak_local_max(spots, min_distance=3, threshold_abs=20)
    counts = np.bincount(nuclei[tuple(foci.T)], minlength=len(centres) + 1)
    counts[[0, *nuclei[[0, -1]].ravel(), *nuclei[:, [0, -1]].ravel()]] = 0
    return (counts >= int(stated(question, r"(\d) or more"))).sum()


@measures
def tetramer_frequency(question, image):
    def dots(column, row):
        left, top = column * flow.CELL_WIDTH + 88, row * flow.CELL_HEIGHT + 42
        plot = pixels(image)[top : top + flow.PLOT_SIDE - 8, left : left + flow.PLOT_SIDE - 8]
        gate = max(regionprops(label(plot.max(axis=2) < 100)), key=lambda outline: outline.area_bbox).slice
        return label(plot[gate][..., 2] - plot[gate][..., 0] > 100).max()

    donor = "ABCD".index(stated(question, r"does donor (\w)"))
    return (dots(donor, 0) - dots(donor, 1)) * 1e6 / int(stated(question, r"shows ([\d,]+)").replace(",", ""))


@measures
def share_above_antibody_level(question, image):
    def heights(row):
        top = 22 + row * flow.HISTOGRAM_ROW
        strip = pixels(image)[top : top + flow.HISTOGRAM_ROW - 3, flow.HISTOGRAM_LEFT + 3 : -63]
        return (strip.min(axis=2) < 200).sum(axis=0).astype(float)

    def peaks(row):
        height = ndimage.gaussian_filter1d(heights(row), 1)
        for peak in find_peaks(height, prominence=25, distance=40)[0]:
            columns = np.arange(peak - 30, min(peak + 31, len(height)))
            yield np.average(columns, weights=np.maximum(height[columns] - height[peak] / 2, 0))

    molecules = [float(each) for each in stated(question, r"carry (.+) molecules").split(", ")]
    line = np.polyfit(list(peaks(0)), np.log(molecules), 1)
    row = 1 + 2 * "AB".index(stated(question, r"donor (\w)'s"))
    level = np.exp(np.polyval(line, next(peaks(row)))) + int(stated(question, r"more than (\d+)"))
    area = np.cumsum(heights(row + 1))
    edges = np.arange(len(area)) + 0.5
    return 100 * (1 - np.interp((np.log(level) - line[1]) / line[0], edges, area) / area[-1])


def traced_tree(image):
    """Nested (x, children), or (x, whether it is red) for a tip; and the scale bar's length."""
    rgb = np.asarray(image)
    black, red = rgb.max(axis=2) == 0, rgb[..., 0].astype(int) - rgb[..., 1] > 90

    def reach(line):
        return int(np.argmin(line))

    def follow(x, y):
        x += reach(black[y, x:]) - 1
        up, down = reach(black[y::-1, x]), reach(black[y:, x])
        if up < 4:
            return x, bool(red[y - 4 : y + 5, x + 6 : x + 60].any())
        return x, [follow(x, y - up + 1), follow(x, y + down - 2)]

    left = int(black.any(axis=0).argmax())
    bar = black[-40]
    return follow(left, int(black[:, left].argmax())), bar.sum() - 2


@measures
def distance_cluster_size(question, image):
    root, bar = traced_tree(image)
    distances = []

    def visit(node):
        """The tips' depths below a node, and the red one's."""
        x, below = node
        if isinstance(below, bool):
            return [x], x if below else None
        (first, in_first), (second, in_second) = map(visit, below)
        if index_case := in_first or in_second:
            distances.extend(index_case + tip - 2 * x for tip in (second if in_first else first))
        return first + second, index_case

    visit(root)
    unit = float(stated(question, r"bar is ([\d.]+)")) / bar
    return sum(distance * unit <= float(stated(question, r"at most (0\.\d+)")) for distance in distances)


@measures
def local_introductions(question, image):
    def visit(node):
        """Whether all is red, and the count so far."""
        if isinstance(node[1], bool):
            return node[1], int(node[1])
        wholly, counts = zip(*map(visit, node[1]), strict=True)
        return all(wholly), 1 if all(wholly) else sum(counts)

    return visit(traced_tree(image)[0])[1]


def around_ring(image, radius):
    """The colours at every twenty-thousandth of a turn."""
    angles, middle = np.arange(20_000) * math.tau / 20_000, ring_map.SIDE / 2 - 0.5
    places = [middle - radius * np.cos(angles), middle + radius * np.sin(angles)]
    return np.stack(
        [ndimage.map_coordinates(np.asarray(band), places, order=1) for band in image.split()], -1
    )


def cuts_and_length(question, image):
    middle = ring_map.SIDE // 2
    rows = [(middle + 70, middle - 108 + 46 * row, middle + 240, middle - 68 + 46 * row) for row in range(6)]
    *enzymes, length = read_lines(
        image, [*rows, (middle - 200, middle - 285, middle + 200, middle - 230)], r".{4,}"
    )
    enzymes = [re.sub("l$", "I", name) for name in enzymes]  # the two look alike to OCR
    cuts = []
    for used in re.search(r"with (\w+) and (\w+)\.", question).groups():
        radius = ring_map.ENZYME_RADII[enzymes.index(nearest_word(used, enzymes))]
        # A tick reaches far from the ring, and a circle doesn't.
        ink = around_ring(image, radius + (11 if "dam-positive" in question else 4.8)).min(axis=1) < 170
        cuts += list(middles(ndimage.binary_closing(ink, np.ones(16))) / 20_000)
    return np.sort(cuts), int(re.sub(r"\D", "", length))


@measures
def fragments_in_size_range(question, image):
    cuts, length = cuts_and_length(question, image)
    low, high = map(float, re.search(r"between (\S+) and (\S+) kb", question).groups())
    sizes = np.diff([*cuts, cuts[0] + 1]) * length / 1000
    return ((low < sizes) & (sizes < high)).sum()


@measures
def genes_left_whole(question, image):
    cuts, _ = cuts_and_length(question, image)
    ring = around_ring(image, ring_map.GENE_RADII["anticlockwise" not in question])
    genes = ndimage.find_objects(label(ring.min(axis=1) < 225))
    return sum(not any(gene.start < cut * 20_000 < gene.stop for cut in cuts) for (gene,) in genes)


@measures
def interface_residues(question, image):
    rgb = pixels(image)
    edges = middles(rgb[contact_map.TOP - 66].max(axis=1) == 0)
    edges = [int(x) for x in edges if rgb[contact_map.TOP - 40, int(x)].max() == 0]
    asked, partner = ("ABC".index(chain) for chain in re.findall(r"chain (\w)", question))
    rows = np.arange(edges[asked] + 2, edges[asked + 1], contact_map.CELL) - edges[0] + contact_map.TOP
    block = rgb[rows, edges[partner] : edges[partner + 1]]
    swatches = 2 if "within 8" in question else 3
    legend = [rgb[contact_map.TOP + 80 + 52 * band, edges[3] + 60] for band in range(swatches)]
    return np.any([near(block, colour, 3).any(axis=1) for colour in legend], axis=0).sum()


@measures
def residues_outside_favoured(question, image):
    top, left, side = ramachandran.TOP + 3, ramachandran.LEFT + 3, ramachandran.PLOT_SIDE - 6
    rgb = pixels(image)[top : top + side, left : left + side]
    favoured = near(rgb, from_hex(ramachandran.FAVOURED_FILL), 6)
    favoured = ndimage.binary_dilation(ndimage.binary_opening(favoured), iterations=3)
    markers = regionprops(label(rgb.max(axis=2) < 115), favoured)
    return sum(marker.extent > 0.67 and not marker.intensity_max for marker in markers)


def letters_of(ink):
    """N, O, H, and the subscript 2. Bonds are too thin, wedges too solid and charges too small."""
    for glyph in regionprops(label(ink)):
        height, width = glyph.image.shape
        if glyph.axis_minor_length < 4.5 or glyph.solidity > 0.72:
            continue
        if height >= 12 and glyph.euler_number == 0:
            yield "O"
        elif height >= 12:
            yield "H" if glyph.image.all(axis=1).any() else "N"
        elif height > width + 1:
            yield "2"


@measures
def library_filter(question, image):
    passing = set()
    for index in range(library.COLUMNS * library.ROWS):
        red, green, blue = np.moveaxis(pixels(image.crop(library.cell_box(index))), 2, 0)
        coloured = (green < 150) & (((blue - green > 70) & (abs(red - green) < 20)) | (red - green > 80))
        letters = list(letters_of(coloured))
        donors, acceptors = (sum(map(letters.count, kinds)) for kinds in ("H2", "NO"))
        if donors <= int(stated(question, r"most (\d)")) and acceptors >= int(
            stated(question, r"least (\d)")
        ):
            passing.add(str(index + 1))
    return passing


@measures
def isomer_ratio_by_nmr(question, image):
    rgb = pixels(image)[: nmr.BASELINE + 30]
    ink = np.where(
        near(rgb[..., 1:], rgb[..., 2:], 3) & (rgb[..., 0] > rgb[..., 1] + 15), 255 - rgb[..., 1], 0
    )
    areas = {}
    for ppm in (6.33, 5.84):  # the protons beside the carbonyl
        middle = round(nmr.LEFT + (nmr.HIGHEST_PPM - ppm) * nmr.PIXELS_PER_PPM)
        window = ink[:, middle - 150 : middle + 150]
        height = -(np.arange(len(window)) @ window) / window.sum(axis=0)
        height -= np.linspace(height[:15].mean(), height[-15:].mean(), len(height))
        first, second = find_peaks(height, prominence=height.max() / 3)[0]
        areas["E" if (second - first) / nmr.PIXELS_PER_PPM * 400 > 14 else "Z"] = height.sum()
    return 100 * areas[stated(question, r"is the (\w) isomer")] / (areas["E"] + areas["Z"])


@measures
def elisa_positives(question, image):
    plate = pixels(image)[elisa.MARGIN : -elisa.MARGIN, elisa.MARGIN : -elisa.MARGIN]
    tiles = plate.reshape(16, elisa.PITCH, 24, elisa.PITCH, 3)
    corners = [*range(8), *range(-8, 0)]  # bare plastic, which shows the light
    wells = tiles[:, 26:50, :, 26:50].mean(axis=(1, 3)) / tiles[:, corners][:, :, :, corners].mean(
        axis=(1, 3)
    )
    yellow = wells[..., 0] / wells[..., 2]
    above = yellow[:, 2:] > yellow[8:12, :2].mean()
    return (above[:, ::2] & above[:, 1::2]).sum()


@measures
def mean_root_length(question, image):
    rgb = pixels(image)
    ticks = middles(rgb[roots.RULER_TOP + 8, :, 0] < 100)
    white = np.maximum(rgb[roots.SOWN_AT + 8 : roots.RULER_TOP - 20, :, 0] - 110, 0)
    half = slice(0, roots.WIDTH // 2) if "wild type" in question else slice(roots.WIDTH // 2, None)
    lengths = []
    for root in regionprops(label(white[:, half] > 0), white[:, half]):
        if root.area > 300:
            weights = root.image_intensity
            x = ndimage.gaussian_filter1d(weights @ np.arange(weights.shape[1]) / weights.sum(axis=1), 1.5)
            lengths.append(np.hypot(1, np.diff(x)).sum() + 7)
    return np.mean(lengths) / np.polyfit(np.arange(len(ticks)), ticks, 1)[0]


def test_each_domain_has_two_kinds_or_more_and_each_kind_a_program():
    assert min(len(domain.kinds("expert")) for domain in DOMAINS) >= 2
    assert PROGRAMS.keys() == DOMAIN_OF.keys()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", DOMAIN_OF)
def test_the_answer_is_in_the_pixels(kind, seed):
    seen = see(DOMAIN_OF[kind], kind, "expert", seed)
    measured = PROGRAMS[kind](seen.question, seen.image)
    (seen.check_set if isinstance(measured, set) else seen.check_number)(measured)
    assert seen.task["readings"]
    assert seen.task["evidence"]
    for left, top, right, bottom in seen.task["evidence"]:
        assert 0 <= left < right <= seen.image.width
        assert 0 <= top < bottom <= seen.image.height
