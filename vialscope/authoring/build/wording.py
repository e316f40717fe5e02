"""The questions' text. The agents' prompts say how to reply."""

_MODALITY = "Which imaging modality produced this image?"
_DOMAIN = "Which biological domain does the subject of this image belong to?"
_RESIN = "Which resin was this specimen embedded in?"
_STAIN = "Which stain or marker was used in this image?"

# PlantMicro's eight fields, under the names that tables give them.
RECOGNITION = {
    "modality": _MODALITY,
    "imaging_modality": _MODALITY,
    "domain": _DOMAIN,
    "biological_domain": _DOMAIN,
    "resin": _RESIN,
    "embedding_resin": _RESIN,
    "stain": _STAIN,
    "marker": _STAIN,
    "stain_or_marker": _STAIN,
    "stain_marker": _STAIN,
    "host": "Which host does the specimen in this image come from?",
    "pathogen": "Which pathogen is shown in this image?",
    "organelle": "Which organelle is shown in this image?",
    "organ": "Which organ is shown in this image?",
}
UNNAMED_FIELD = "Which of these does this image show?"
OTHER_FIELD = "What is the {label} of the specimen in this image?"
COUNTING = 'How many objects of the class "{label}" are in this image?'
LOCALIZATION = 'This image has one object of the class "{label}". Which box encloses it?'
BOX_CONVENTION = "The image is {} × {} pixels, and a box is [x1, y1, x2, y2], counted from the top left."
