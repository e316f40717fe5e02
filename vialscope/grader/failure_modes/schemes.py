"""Our two sets of failure modes: the seven of VIALS, and the three of PlantMicro."""

from typing import NamedTuple

from vialscope.records import FailureLabel


class FailureMode(NamedTuple):
    code: str
    name: str  # in reports
    meaning: str


class Scheme(NamedTuple):
    name: str
    modes: tuple[FailureMode, ...]
    sample_size: int | None = None  # wrong answers labelled for each arm and category; None is all
    basis: str = ""  # hash of a user's own

    def name_of(self, code: str) -> str:
        return next((mode.name for mode in self.modes if mode.code == code), code)


VIALS = Scheme(
    "vials",
    (
        FailureMode(
            "ASSAY_COUNTING_ERROR",
            "Visual quantification error",
            "miscounted cells, colonies, bands, atoms or contacts under the assay's rule",
        ),
        FailureMode(
            "MISINTERPRETED_DIAGNOSTIC_VALUE",
            "Incorrect value or feature selection",
            "read the wrong value, lane, gate, well or threshold",
        ),
        FailureMode(
            "MISSED_LOAD_BEARING_EVIDENCE",
            "Overlooked evidence",
            "missed something that is there and matters",
        ),
        FailureMode(
            "DIAGRAM_CONVENTION_ERROR",
            "Representation misinterpretation",
            "misread what a tree, map, pedigree or lane layout encodes",
        ),
        FailureMode(
            "DOMAIN_QUANTITATIVE_ERROR",
            "Quantitative reasoning error",
            "took about the right readings, then erred in a dilution, unit, bound or other domain arithmetic",
        ),
        FailureMode("MISAPPLIED_DOMAIN_RULE", "Misapplied principle", "used the wrong scientific rule"),
        FailureMode(
            "FABRICATED_FINDING", "Fabricated finding", "asserted something that the figure doesn't show"
        ),
    ),
)

PLANTMICRO = Scheme(
    "plantmicro",
    (
        FailureMode(
            "PERCEPTION_ERROR", "Perception error", "missed, miscounted or misplaced what the image shows"
        ),
        FailureMode(
            "KNOWLEDGE_DEFICIENCY",
            "Knowledge deficiency",
            "saw the right features, but lacked the biology or microscopy to interpret them",
        ),
        FailureMode(
            "IRRELEVANT_RESPONSE", "Irrelevant response", "did not address the question that was asked"
        ),
    ),
    sample_size=25,
)

SCHEMES = {scheme.name: scheme for scheme in (VIALS, PLANTMICRO)}


def mode_name(label: FailureLabel) -> str:
    return label.name or (
        SCHEMES[label.scheme].name_of(label.code) if label.scheme in SCHEMES else label.code
    )
