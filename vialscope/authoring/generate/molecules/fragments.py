"""Building blocks of drug-like molecules, as pieces of SMILES.

Every piece is joined by its first atom to an aromatic carbon, so any combination is a stable compound.
`@?` is a stereocentre that may take either hand.
"""

# `{}` is a place for a substituent. None is next to a ring nitrogen, where a hydroxy would tautomerise.
END_RINGS = (
    "c1ccc({})cc1",
    "c1cccc({})c1",
    "c1ccc({})c({})c1",
    "c1cc({})cc({})c1",
    "c1ccc({})cc1{}",
    "c1cncc({})c1",
    "c1ccc({})cn1",
    "c1ncc({})cn1",
    "c1cc({})c2[nH]ccc2c1",
    "c1cc({})c2occc2c1",
    "c1nc2ccc({})cc2s1",
    "c1ccc2cc({})ccc2n1",
    "c1ccc2cc({})ccc2c1",
)
# `*` is where the chain goes on.
MIDDLE_RINGS = (
    "c1ccc(*)cc1",
    "c1cccc(*)c1",
    "c1cc({})cc(*)c1",
    "c1ccc(*)c({})c1",
    "c1cncc(*)c1",
    "c1ccc(*)nc1",
    "c1nnc(*)s1",
    "c1csc(*)n1",
    "c1cc(*)n(C)n1",
)
# Each ends where the next ring joins.
LINKERS = (
    *("C(=O)N", "NC(=O)", "C(=O)NC", "CC(=O)N", "S(=O)(=O)N", "NS(=O)(=O)", "NC(=O)N", "OC", "CO", "O", "N"),
    *("C(=O)", "C(=O)OC", "CS", "CS(=O)(=O)", "C#C", "/C=C/C(=O)N", "CNC", "OCC(=O)N", "CN(C)C", "NC(=O)OC"),
    *("C(=O)N1CCN(CC1)", "CN1CCN(CC1)", "C(=O)N1CCC(CC1)", "OC1CCN(CC1)C"),
)
CHIRAL_LINKERS = (
    "C(=O)N[C@?H](C)",
    "[C@?H](O)CNC",
    "OC[C@?H](O)CNCC",
    "C(=O)N[C@?H](C(C)C)C(=O)N",
    "C(=O)N[C@?H](CO)C(=O)NC",
    "C(=O)N[C@?H]([C@?H](C)O)C(=O)N",
    "C(=O)N[C@?H](CC(C)C)C(=O)N[C@?H](C)",
    "C(=O)N1C[C@?H](O)C[C@?H]1C(=O)NC",
    "[C@?H]1C[C@?H]1C(=O)N",
    "[C@?H](O)[C@?H](C)C(=O)N",
    "[C@?H](O)[C@?H](C)[C@?H](O)CO",
    "C(=O)N[C@?H]1CCN(C[C@?H]1F)C",
    "N1C[C@?H](OC1=O)CNC(=O)",
    "[C@?](C)(O)CC(=O)N",
    "C[C@?H](N)C(=O)N",
    "C(=O)NC(C)(C)[C@?H](O)",
    "[C@?H](CC(=O)OC)NC(=O)",
)

NAMED_SUBSTITUENTS = {
    "acetamido": "NC(C)=O",
    "acetyl": "C(C)=O",
    "amino": "N",
    "bromo": "Br",
    "carbamoyl": "C(N)=O",
    "carboxy": "C(=O)O",
    "chloro": "Cl",
    "cyano": "C#N",
    "dimethylamino": "N(C)C",
    "ethoxy": "OCC",
    "ethyl": "CC",
    "fluoro": "F",
    "formyl": "C=O",
    "hydroxy": "O",
    "hydroxymethyl": "CO",
    "isopropyl": "C(C)C",
    "methoxy": "OC",
    "methoxycarbonyl": "C(=O)OC",
    "methyl": "C",
    "methylsulfonyl": "S(C)(=O)=O",
    "methylthio": "SC",
    "nitro": "[N+](=O)[O-]",
    "sulfamoyl": "S(N)(=O)=O",
    "trifluoromethyl": "C(F)(F)F",
}
SUBSTITUENTS = (*NAMED_SUBSTITUENTS.values(), "N1CCOCC1", "OCCN(C)C", "CC(=O)O", "C1CC1", "C#C", "OCC=C")
CHIRAL_SUBSTITUENTS = (
    "[C@?H](C)O",
    "[C@?H](C)N",
    "[C@?H](C)C(=O)O",
    "C[C@?H](N)C(=O)O",
    "O[C@?H]1CCOC1",
    "[C@?H]1CCCN1C",
    "N1C[C@?H](O)[C@?H](N)C1",
    "[C@?H](O)[C@?H](N)CO",
    "[C@?H](O)C[C@?H](O)CC(=O)O",
    "O[C@?H]1C[C@?H](C)CC[C@?H]1C(C)C",
    "[C@?H]1C[C@?H](O)[C@?H](CO)O1",
    "[C@?H]1O[C@?H](CO)[C@?H](O)[C@?H]1O",
    "O[C@?H]1O[C@?H](CO)[C@?H](O)[C@?H](O)[C@?H]1O",
    # These only look the part.
    "C(C)(C)O",
    "OC1CCOCC1",
    "OC(CO)CO",
)
