"""Lymph nodes and bodies by their names, a site's own names for nodes, and roles that an older version stored."""

import duckdb
import pytest

from cohortdb.roles import CodedType, NameRule, role_of
from tests.builders import box, rows, write_set, write_text


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("node", "GTVn|GTVnd|GTVrpn|GTV LN|GTV_LNs|GTV_LN_T2|GTV lymph nodes|GTV N >1cm|GTV adenopathy"),
        ("node", "GTV GG|GTVgg1|GTVggD|GTV ggl|GTV ganglion|GTV ganglionnaire|GTV Adénopathie|GTV_ADP"),
        ("node", "GTV_LK|GTV LKre|GTV Lymphknoten|GTV klier|GTV lymfeklieren|GTV linfonodo|GTV ganglios"),
        ("node", "GTV węzły|GTV ЛУ|GTV лимфоузел|GTV淋巴结|GTVリンパ節|GTV 림프절"),
        (
            "gtv",
            "GTV T et N >1 cm|GTV < 2,5 cm|GTV sup à 1 cm|GTV primary and nodes|GTV ohne LK|GTV sans gg|GTV N et T",
        ),
        ("gtv", "GTV primaire|GTVnx|GTV T2N0|GTV nodule|GTV nódulo|GTV néoplasie|GTV GGO|GTV neck|GTV n°1|GTV_Linf"),
        ("gtv", "GTV lymphoma|GTV linfoma|GTV ganglioglioma|GTV basal ganglia|GTV adenoma"),
        ("union", "GTV T+N|GTV P + GG|GTV_PT+LK"),
        ("other", "GTV >1 cm +5mm|GTV gg 5mm|GTV sup 5mm|GTV Ödem|GTV oedème+3|CTV gg|LN_Neck_II"),
        ("other", "Pancreas body tumor|Pancreas body GTV|Body of pancreas mass|Skin lesion|Tumeur corps utérin"),
        ("body", "Body-GTV|Body_GTV|Outer body - GTV|External minus tumor|Körper ohne Tumor|Außenkontur"),
    ],
)
def test_roles(role, names):
    for name in names.split("|"):
        assert role_of(name, None, []) == role, name


def test_a_node_is_known_whatever_made_it_a_gtv():
    rules = [NameRule("Tumor|LK|TV", is_gtv=True)]
    assert [role_of(name, None, rules) for name in ("Tumor", "LK 2", "TVn")] == ["gtv", "node", "node"]
    assert role_of("Lymph node 3", CodedType.NEOPLASM, []) == "node"
    assert role_of("Lesion 2R", CodedType.NEOPLASM, []) == "gtv"


def stored_roles(db):
    return dict(rows(db, "SELECT roi_name, role FROM structures"))


def test_a_sites_own_names_for_nodes(cli, db):
    rois = {"GTV": box(10), "GTV cerv": box(12), "Cerv 2": box(14), "PTV cerv": box(16), "Cerv+5mm": box(18)}
    db.ingest(write_set("RS", rois=rois))
    roles = {"GTV": "gtv", "GTV cerv": "node", "Cerv 2": "node", "PTV cerv": "other", "Cerv+5mm": "other"}
    assert "--node  " in cli("names --node cerv").out
    assert stored_roles(db) == roles

    db.names(reset=True)
    assert stored_roles(db)["GTV cerv"] == "gtv"
    db.run(write_text("study.toml", '[names.default]\nnode = "cerv"'))
    assert stored_roles(db) == roles


def test_what_an_older_version_made_of_names_is_judged_again(db):
    rois = {"GTV T et N >1 cm": box(), "GTV gg": box(10, at=(50, 0))}
    db.ingest(write_set("RS", rois=rois, PatientSpeciesDescription="Chien"))
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE structures SET role = if(roi_number = 1, 'other', 'gtv')")
        connection.execute("DELETE FROM ellipsoid_fits WHERE structure_id LIKE '%:1'")
        connection.execute("UPDATE structure_sets SET species = 'chien'")
        connection.execute("UPDATE settings SET value = 'older code' WHERE name = 'views'")
    db.status()
    assert stored_roles(db) == {"GTV T et N >1 cm": "gtv", "GTV gg": "node"}
    chosen = rows(db, "SELECT roi_number, n_pieces, species FROM structure_metrics WHERE is_chosen")
    assert chosen == [(1, 1, "canine")]
