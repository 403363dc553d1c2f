import csv
import subprocess
import sys

import pytest

from tfsono.anatomy import PLANES
from tfsono.data.labels import frame_classes, plane_index, read_boxes, read_classes, read_masks
from tfsono.data.labels.planes import shows_head
from tfsono.errors import InputError

HEADER = "image,patient,plane,passed,label,xmin,ymin,xmax,ymax"
ROWS = "a.png,7,Transthalamic,pass,CSP,10.5,20,40,60\na.png,,,,LV,50,8,90,24\nb.png,8,femur,fail,,,,,\n"
CLEAN = f"{HEADER}\n{ROWS}"
AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace("10.5", "10,5"),
    "title": "Head study, boxes\n,,,\n\n" + CLEAN,
    "blank rows and comments": CLEAN.replace("\n", "\n,,,\n\n# checked\n"),
    "spaces": CLEAN.replace(",", " , "),
    "header case": f"File Name,Patient ID,PLANE,Pass/Fail,Class,X_min,Y_min,X_max,Y_max\n{ROWS}",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "numbers with a point": CLEAN.replace(",7,", ",7.0,").replace("pass,", "1.0,"),
    "unseen differences": CLEAN.replace("CSP", "\uff23SP\0").replace("LV", "\u200bLV\xa0"),
    "repeated header": CLEAN.replace("b.png", HEADER + "\nb.png"),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "filled in": CLEAN.replace("a.png,,,,", "A.PNG,007,trans-thalamic,TRUE,").replace(
        ",,,,,", ",,NA,NA,NA,NA"
    ),
}


@pytest.fixture
def images(put):
    return put("a.png"), put("b.png")


@pytest.mark.parametrize("form", AS_SAVED)
def test_tables_as_people_save_them(form, put, images):
    frames = read_boxes(put("l.csv", AS_SAVED[form]))
    assert [(f.patient, f.plane, f.passed, f.names, f.boxes.tolist()) for f in frames] == [
        ("7", "transthalamic", True, ("CSP", "LV"), [[10.5, 20, 40, 60], [50, 8, 90, 24]]),
        ("8", "femur", False, (), []),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10.5", "10,5", "line 2: has more cells"),
        ("10.5", '"1,050"', "line 2: xmin has a comma"),
        ("10.5", "", "line 2: xmin is missing"),
        ("10.5", "inf", "line 2: xmin is not a finite"),
        ("CSP", "", "line 2: the box has no class"),
        ("CSP", '"CSP', "line 2: is not valid CSV"),
        ("a.png,,", "a.png,Jane Doe,", "line 3: disagrees on the frame's patient"),
        ("b.png", "Jane Doe", "line 4: the image is not found"),
        ("fail", "Jane Doe", "line 4: the verdict must be"),
        ("fail", "-1", "line 4: the verdict must be"),
        ("femur", "2", "line 4: the plane is a number"),
        ("femur", "transthalmic", 'line 4: the plane "transthalmic" is nearly'),
        (
            "femur",
            "transtalámico",
            'line 4: the plane "transtalámico" is nearly, but not, transthalamic; write',
        ),
        ("femur", "BPD", 'line 4: the plane "BPD" is not a known name; write transthalamic'),
        ("femur", "Jane", "line 4: the plane is not a known name"),
        ("femur", "#N/A", "line 4: its plane cell holds the spreadsheet error #N/A"),
        ("CSP", "#N/A", "line 2: its label cell holds the spreadsheet error #N/A; mend"),
        ("CSP", "#¡VALOR!", "line 2: its label cell holds the spreadsheet error"),
        ("b.png", "#REF!", "line 4: its image cell holds the spreadsheet error #REF!"),
        ("CSP", "NaN", "line 2: the box has no class"),
        ("plane", "Patient", "line 1: two columns"),
    ],
)
def test_bad_cells_are_named_by_line_and_never_quoted(old, new, message, put, images):
    with pytest.raises(InputError, match=f"l.csv: {message}") as error:
        read_boxes(put("l.csv", CLEAN.replace(old, new)))
    assert "Jane" not in str(error.value)


def test_class_spellings_that_differ_in_case_are_one_class(put, images):
    assert read_boxes(put("l.csv", CLEAN.replace("LV", "csp")))[0].names == ("CSP", "CSP")


def test_a_table_of_verdicts_needs_no_boxes(put, images):
    path = put("l.csv", "Scan,Grade\na.png,Yes\nb.png,0.0")
    assert [frame.passed for frame in read_boxes(path, columns={"image": "scan", "passed": "Grade"})] == [
        True,
        False,
    ]
    with pytest.raises(InputError, match="no column or field named MRN"):
        read_boxes(path, columns={"image": "scan", "passed": "Grade", "patient": "MRN"})


def test_patients_from_a_second_table_or_from_paths(put, tmp_path):
    put("set/femur/p12_1.png"), put("set/head/p34_1.png")
    assert [frame.patient for frame in read_classes(tmp_path / "set", patient_pattern=r"p(\d+)_")] == [
        "12",
        "34",
    ]
    details = put("who.csv", "image,patient,split,machine\np12_1,A,train,E8\np34_1,B,test,V6\ngone,C,val,E8")
    (frame,) = read_classes(tmp_path / "set", details=details, split="test")
    assert (frame.patient, frame.label, frame.columns["machine"]) == ("B", "head", "V6")
    put("set/head/new.png")
    with pytest.raises(InputError, match=r"new\.png: its image has no row"):
        read_classes(tmp_path / "set", details=details)


@pytest.mark.parametrize(
    ("plane", "texts"),
    [
        (
            "transthalamic",
            ["Trans-thalamic", "TRANS THALAMIC plane", "thalamic", "TT", "brain_transthalamic"],
        ),
        ("transventricular", ["Trans-ventricular", "tv"]),
        ("transcerebellar", ["Trans-cerebellum", "transcerebellar"]),
        ("other", ["abdomen", "brain_other", "Not A Brain", "left ventricular outflow tract", "r"]),
        (None, [None, "", " ", "Unknown", "n/a", "?", "Fetal brain"]),
    ],
)
def test_plane_spellings(plane, texts):
    assert {plane_index(text) for text in texts} == {PLANES.index(plane) if plane else -1}


def test_class_table_keeps_its_other_columns_and_all_its_classes(put, images):
    path = put(
        "l.csv", "image,Patient,split,label,Pixel size (mm)\na.png,Jane,Train,head,0.1\nb.png,2,val,Femur,0.2"
    )
    (frame,) = frames = read_classes(path, split="train")
    assert (frame.label, frame.patient, frame.columns["pixel_size_mm"]) == ("head", "Jane", "0.1")
    assert frame_classes(frames) == ("Femur", "head")
    assert "Jane" not in repr(frame)
    with pytest.raises(InputError, match=r"(?s)line 2: has no label.*line 3: the split must"):
        read_classes(put("l.csv", "image,split,label\na.png,train,\nb.png,trian,head"))


def test_class_folders_inside_split_folders(put, tmp_path):
    (
        put("Train/crâne/1.JPG"),
        put("val/femur/visit/1.png"),
        put("val/femur/._1.png", "x"),
        put("val/Thumbs.db", "x"),
    )
    assert [(frame.split, frame.label) for frame in read_classes(tmp_path)] == [
        ("train", "crâne"),
        ("val", "femur"),
    ]
    put("val/loose.png")
    with pytest.raises(InputError, match=r"loose\.png: is not in a folder"):
        read_classes(tmp_path)


def test_masks_pair_by_name_in_folders_and_tables(put, tmp_path):
    pairs = [(put("images/a.jpg"), put("masks/a_mask.png")), (put("images/b.png"), put("masks/b.png"))]
    table = put("l.csv", "image,mask\nimages\\a.jpg,masks\\a_mask.png\nb.png,b.png")
    for path in (tmp_path, table):
        assert [(frame.image, frame.mask) for frame in read_masks(path)] == pairs
    put("images/c.png"), put("masks/d.png"), put("masks/b.png", size=(9, 9))
    with pytest.raises(
        InputError, match=r"(?s)c\.png: has no mask.*d\.png: has no image.*b\.png: the mask is 9x9"
    ):
        read_masks(tmp_path)


def test_real_tables(real_data):
    path = real_data / "fetal_planes" / "labels.csv"
    with path.open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == "val"]
    assert [(frame.image, frame.label, frame.csp) for frame in read_classes(path, split="val")] == [
        (path.parent / row["image"], row["label"], {"1": True, "0": False, "": None}[row["expert_csp"]])
        for row in rows
    ]
    assert read_masks(real_data / "hc18" / "labels.csv")[0].columns["hc_mm"] == "44.3"


def test_reading_labels_does_not_import_tensorflow():
    code = "import sys, tfsono.data.labels; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_class_may_be_called_valid(put, tmp_path):
    put("valid/1.png"), put("invalid/1.png")
    assert [(frame.label, frame.split) for frame in read_classes(tmp_path)] == [
        ("invalid", None),
        ("valid", None),
    ]


@pytest.mark.parametrize("column", ["csp", "Expert CSP"])
def test_a_class_table_may_say_whether_the_csp_is_visible(column, put, images):
    put("c.png")
    path = put("l.csv", f"image,label,{column}\na.png,head,1\nb.png,head,0.0\nc.png,femur,")
    assert [frame.csp for frame in read_classes(path)] == [True, False, None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_excels_encodings(encoding, put):
    put("crâne €.png")
    (frame,) = read_classes(put("l.csv", "image;label\r\ncrâne €.png;fœtusMüller\r\n".encode(encoding)))
    assert (frame.image.name, frame.label) == ("crâne €.png", "fœtusMüller")


@pytest.mark.parametrize(
    "plane", ["Fetal abdomen", "FetalFemur", "Not A Brain", "4-chamber view", "other: ear"]
)
def test_known_views_beside_the_brain_planes_are_other(plane, put, images):
    assert plane_index(read_boxes(put("l.csv", CLEAN.replace("femur", plane)))[1].plane) == PLANES.index(
        "other"
    )


def test_a_row_that_starts_with_a_hash_is_no_comment(put, images):
    path = put("l.csv", "patient,image,label\n#12,a.png,head\n# checked, twice\n#13,b.png,femur")
    assert [frame.patient for frame in read_classes(path)] == ["#12", "#13"]


@pytest.mark.parametrize("columns", [{}, {"split": "Train"}])
def test_a_train_flag_is_a_split(columns, put, images):
    path = put("l.csv", "Image_name;Plane;Train \na;Other;1 \nb;Other;0 \n")
    assert [frame.split for frame in read_classes(path, columns=columns)] == ["train", "test"]


def test_control_characters_in_messages_stay_text(put):
    path = put("l\x1b[2J.csv", 'image,label\n"\x1b]0;x\x07\n.png",head\nb\x9b.png,head')
    with pytest.raises(InputError) as error:
        read_classes(path)
    assert [line.isprintable() for line in str(error.value).split("\n")] == [True] * 3


def test_a_name_column_beside_the_plane_is_no_class(put):
    put("a.png")
    assert read_classes(put("labels.csv", "image,name,plane\na.png,Doe,femur\n"))[0].label == "femur"


def test_which_classes_show_a_head():
    assert all(map(shows_head, ["Trans-thalamic", "Fetal brain", "brain_other", "head"]))
    assert not any(map(shows_head, ["other", "Not A Brain", "femur"]))
