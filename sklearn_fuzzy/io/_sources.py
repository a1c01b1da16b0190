"""Conventions of data sources and of the programs that write tables, as data.

To support another source, extend a table here; the readers hold no source's names.
"""

import re
from typing import NamedTuple

# Cells are compared in lower case.
MISSING_CODES = frozenset(
    {
        # R, pandas, SQL, SAS, UCI
        *("", "na", "n/a", "n.a.", "#na", "<na>", "nan", "-nan", "null", ".", "?"),
        # Spreadsheet errors
        *("#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#name?", "#null!"),
        # GDC and Affymetrix
        *("--", "'--", "---", "not allowed to collect"),
        # TCGA writes these in brackets, and GDC without
        *(
            spelling
            for code in (
                *("not available", "not applicable", "not evaluated", "not reported"),
                *("unknown", "missing", "discrepancy", "pending"),
            )
            for spelling in (code, f"[{code}]", code.replace(" ", "_"))
        ),
        "[completed]",
    }
)

# qPCR instruments write these for a well that never crossed the threshold.
NON_DETECT_CODES = frozenset({"undetermined", "undet", "undet.", "no ct", "no cq"})
CYCLE_COUNTS = (35, 40, 45, 50)
# Applied Biosystems SDS and QuantStudio, and Bio-Rad CFX.
QPCR_HEADINGS = {
    "well": "(?i:well|pos|well position)",
    "sample": "(?i:sample|sample name)",
    "target": "(?i:(?:detector|target)(?: name)?)",
    "ct": "(?i:c[tq\u0442])",
}

# cBioPortal puts the code in front of the word, as in "1:DECEASED". Words are compared in lower
# case, with letters and digits only.
STATUS_CODE_PREFIX = re.compile(r"([01])\s*:(.*)")
STATUS_WORDS = {
    **dict.fromkeys(("dead", "deceased", "died", "death", "deadwithtumor", "diedofdisease"), 1),
    **dict.fromkeys(("recurredprogressed", "recurred", "recurrence", "relapse", "relapsed"), 1),
    **dict.fromkeys(("progressed", "progression", "metastasis", "event"), 1),
    **dict.fromkeys(("alive", "living", "censored", "aliveordeadtumorfree", "noevent"), 0),
    **dict.fromkeys(("diseasefree", "progressionfree", "notrecurred", "norecurrence"), 0),
    **dict.fromkeys(("norelapse", "noprogression", "notprogressed", "nometastasis"), 0),
}
# These answer the question that the column's name asks.
BOOLEAN_WORDS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
NON_EVENT_HEADING = re.compile(
    r"censor|(?<![a-z])(?:cens|cnsr)(?![a-z])|alive|living|surviv(?:ed|or|ing)|free$"
    r"|^(?:no|non|without)[\W_]",
    re.IGNORECASE,
)

# The group `tissue` is the sample type code of TCGA and TARGET.
BARCODES = (
    re.compile(r"(?P<patient>TCGA-\w{2}-\w{4})(?:-(?P<tissue>\d\d)[A-Z]?(?:-.+)?|-.+)?"),
    re.compile(r"(?P<patient>TARGET-\d\d-\w{6})(?:-(?P<tissue>\d\d)[A-Z]?(?:-.+)?|-.+)?"),
    re.compile(r"(?P<patient>GTEX-\w{4,5})(?:-.+)?"),
)
NORMAL_TISSUE_CODES = range(10, 30)  # Normal tissue is 10 to 19, and controls are 20 to 29.
TISSUE_HEADING = re.compile(r"(?:samples?\.)?sample[ _]type(?:\.samples)?", re.IGNORECASE)
NORMAL_TISSUE_LABEL = re.compile(
    r"(?:solid tissue|blood derived|bone marrow|buccal cell|ebv immortalized) normal", re.IGNORECASE
)

# Aligners, counters and scanners name a sample after its file.
FILE_SUFFIX = re.compile(
    r"(?:[._-]?aligned|[._](?:sortedbycoord|sorted|sort|out|dedup|markdup|trimmed|htseq|genes))*"
    r"\.(?:bam|sam|cram|cel|rcc|idat|fastq|fq|counts?|results|sf|tab|txt|tsv)(?:\.gz)?$",
    re.IGNORECASE,
)

# Identifiers that show which axis holds the samples.
SAMPLE_IDENTIFIER = re.compile(
    r"(?:TCGA|TARGET|GTEX)[-._]\w+[-._].+|(?:GSM|[SED]RR)\d+.*|.+\.(?:bam|cel)(?:\.gz)?", re.I
)
PROBE_IDENTIFIER = re.compile(r".+_[as]t|ILMN_\d+|A_\d\d_P\d+")
GENE_IDENTIFIER = re.compile(rf"ENS[A-Z]*\d{{11}}.*|MIMAT\d+|hsa-.+|{PROBE_IDENTIFIER.pattern}")
# Columns of NanoString's, featureCounts' and BioMart's tables that only genes can have.
GENE_TABLE_HEADING = re.compile(r"code.?class|chr|strand|gene.?(?:bio)?type", re.IGNORECASE)

FIREHOSE_COUNT_MEASURES = ("read_count", "raw_count", "raw_counts")

# Rows of htseq-count (without the underscores before 0.6) and of STAR that count no gene.
SUMMARY_FEATURE = re.compile(
    r"(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
)


class ClinicalLayout(NamedTuple):
    """Columns by which a source's clinical table is recognized and keyed."""

    key: str  # Names the rows.
    patient: str
    is_primary: str | None = None  # False in the rows that describe another disease.


CLINICAL_LAYOUTS = (
    ClinicalLayout("SAMPLE_ID", "PATIENT_ID"),  # cBioPortal's sample file
    ClinicalLayout("PATIENT_ID", "PATIENT_ID"),  # cBioPortal's patient file
    ClinicalLayout("Sample ID", "Patient ID"),  # cBioPortal's web export
    ClinicalLayout("sampleID", "_PATIENT"),  # Xena's clinical matrix
    ClinicalLayout("sample", "_PATIENT"),  # Xena's survival table
    ClinicalLayout(  # GDC
        "cases.submitter_id", "cases.submitter_id", "diagnoses.diagnosis_is_primary_disease"
    ),
    ClinicalLayout("case_submitter_id", "case_submitter_id"),  # GDC's earlier export
)

# TCGA splits overall survival over two columns: one for the dead, and one for the living.
VITAL_STATUS_HEADING = re.compile(r"(?:\w+\.)?vital_status(?:\.\w+)?", re.IGNORECASE)
DEATH_TIME_HEADING = re.compile(r"(?:\w+\.)?(?:days_to_death|death_days_to)(?:\.\w+)?", re.I)
LAST_CONTACT_HEADING = re.compile(
    r"(?:\w+\.)?(?:days_to_last_follow_?up|last_contact_days_to)(?:\.\w+)?", re.IGNORECASE
)

_EXPORT = "Export the table as CSV."
_PROCESS = "Process the raw data first, and give the table of genes by samples."


class UnsupportedFormat(NamedTuple):
    """File format that is recognized only to be refused."""

    title: str
    remedy: str
    suffixes: tuple[str, ...] = ()
    signature: str | None = None  # Matches the start of the text.


UNSUPPORTED_FORMATS = (
    UnsupportedFormat("an .xls or .ods workbook", "Save it as .xlsx or CSV.", (".xls", ".ods")),
    UnsupportedFormat("an archive", "Unpack it first.", (".zip", ".tar", ".tgz", ".bz2", ".xz")),
    UnsupportedFormat("an R data file", "Export it with write.csv.", (".rds", ".rdata", ".rda")),
    UnsupportedFormat("a statistics program's file", _EXPORT, (".sav", ".dta", ".sas7bdat")),
    UnsupportedFormat(
        "a Matrix Market, Loom or HDF5 file",
        "Load it with scanpy, and save it as .h5ad.",
        (".mtx", ".loom", ".h5", ".hdf5", ".gctx", ".h5seurat"),
    ),
    UnsupportedFormat("a raw microarray file", _PROCESS, (".cel", ".idat", ".gpr")),
    UnsupportedFormat("a file of sequencing reads", _PROCESS, (".bam", ".cram", ".fastq", ".fq")),
    UnsupportedFormat(
        "a NanoString RCC file of one sample",
        "Export the counts of all samples from nSolver as CSV.",
        (".rcc",),
    ),
    UnsupportedFormat(
        "a STAR, Salmon, kallisto or RSEM file of one sample",
        "Join one column of each sample's file into a table of genes by samples.",
        signature=r"(?:#.*\n)?(?:gene_id\tgene_name\tgene_type\tunstranded\t"
        r"|Name\tLength\tEffectiveLength\tTPM|target_id\tlength\teff_length\test_counts"
        r"|gene_id\ttranscript_id\(s\)\tlength)",
    ),
)
