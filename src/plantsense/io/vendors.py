"""What vendors call their columns, and what their quality codes mean.

A new export layout is a few more names or one more `Vendor` here.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from plantsense.data.names import plain
from plantsense.errors import PlantsenseError


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Each list is in order of preference.
ANALYSIS = _names("""
    analysis analyte parameter determinand component property test testname analyse merkmal
    分析项目 化验项目 项目
""")
TAG = (
    *_names("tagname tag varname tagpath path itemid itemname pointname 位号 点名 标签名 变量名"),
    *ANALYSIS,
    *_names("""
        variable variablename signal signalname field attribute item name point channel metric
        measurement sensor sensorname sensorid datapoint alias nodeid tagid tagindex address key
        entityid measurename messstelle variablenname repère etiqueta параметр тег
        测点 测点名称 标签 名称
    """),
)
VALUE = _names("""
    value varvalue iptrendvalue ipvalue floatvalue numericvalue valuey val result resultvalue
    numericresult finalresult resultmeasurevalue reading measuredvalue tagvalue
    wert messwert ergebnis valor valeur resultado résultat valore значение measurevaluedouble
    值 数值 结果 测量值 intvalue vvalue stringvalue textvalue
""")
QUALITY = _names("""
    quality opcquality validity confidence conf dataintegrity qualitycode qualitystatus dataquality
    iptrendqstatus qstatus statuscode qual q qualität qualité calidad qualidade qualità качество
    质量 质量码 isgood good status flag 状态
""")
UNIT = _names(
    "unit units uom engunits engunit engineeringunits eu einheit unité unidad unidade 单位 "
    "yunitlabel"
)
DESCRIPTION = _names("description descriptor desc descr comment beschreibung 描述 说明")
# Where a reading or sample was taken, when one tag or analysis is recorded at several places.
PLACE = _names("""
    samplepoint samplingpoint samplelocation location stream site asset equipment device deviceid
    machine machineid station sensorid 采样点 取样点
""")
# Patterns for the many names that are made of these words, such as "Site location".
LIKE_ANALYSIS = re.compile(
    r"(?:lab|test|result)?(?:analysis|analyte|parameter|param|determinand|component|constituent"
    r"|compound|characteristic|property|test|method)(?:name|short|long|code|id|desc|description)*"
)
LIKE_VALUE = re.compile(
    r"(?:lab|test|final|reported|numeric|formatted)?(?:result|measure|value|entry|concentration)+"
    r"(?:num|numeric|text)?"
)
LIKE_UNIT = re.compile(r"(?:test|reported|result|measure|value)*(?:units?|uom)(?:ofmeasure|code)?")
LIKE_PLACE = re.compile(
    r"(?:sampl(?:e|ing)|monitoring|collection|process|plant)?"
    r"(?:site|location|loc|station|stream|outfall|line|well|tank|reactor)+"
    r"(?:name|id|identifier|code|no|desc)?"
    r"|sampl(?:e|ing)(?:point|pt|source|type)(?:name|id|code|no|desc)?|qc(?:type|code)?"
    r"|probe(?:nahme)?(?:stelle|ort|punkt)"
)
LIKE_DEVICE = re.compile(
    r"(?:meter|device|sensor|machine|asset|equipment|node|entity|channel|point|tag|unit|turbine"
    r"|inverter|pump|logger|probe|source|var|variable|signal)(?:id|no|nr|number|key|index|serial)"
)
# Words about a row. They never tell one series from another.
REMARK = re.compile(
    r"remark|comment|note|qualifier|flag|status|analyst|operator|user|technician|by$|bemerkung|备注"
    r"|^(?:shift|schicht|turno|poste|班次)$"
)
LABEL = re.compile(r"grade|class|label|fault|state|mode|product|condition|target|phase|type")
LIKE_DURATION = re.compile(
    r"run|duration|down|uptime|operating|elapsed|hours|hrs|dauer|laufzeit|total"
)
# Samples that check the lab and not the plant.
CONTROL_SAMPLE = r"(?i)(?:^|[^a-z])(?:blank|blk|spike|lcs|ccv|ccb|qc|blindwert)(?:[^a-z]|$)"
TIME = re.compile(
    r"time|date|stamp|zeit|datum|fecha|hora|heure|epoch|时间|日期|時刻|время"
    r"|^(ts|t|dt|data|clock)$"
)
# Names that promise a clock, unlike "Residence time".
ONLY_TIME = re.compile(
    r"(local|utc|unix|event|sample|iptrend)?"
    r"(time|date|datetime|timestamp|tstamp|ts|epoch|zeit|zeitstempel|datum|时间|日期)(utc|local|ms)?"
)
SAMPLED = re.compile(r"sampl|collect|taken|probe|muestr|prélèv|采样|取样")
REPORTED = re.compile(
    r"report|result(ed|date|time)|approved|authori[sz]ed|released|completed|entered|validated"
    r"|analy[sz]ed|analysis(date|time)|available|freigabe|gemeldet|报告|报出|审核"
)


UNIT_SYMBOL = (
    r"(?i:[-%‰]|[°º℃℉].{0,2}|deg\.? ?[cfk]?|[\wµ²³%°]{1,5}(?:/[\w²³]{1,5}){1,2}"
    r"|(?:wt|vol|mol)\.? ?%|% ?\w{1,4}|[kmµuhn]?(?:pa|bar|v|a|w|wh|g|m|l|s|hz|j|nm)[ag23²³]?"
    r"|psi[agd]?|rpm|pp[mb]v?|[tkcfh]|min|sec|hrs?|[gl]pm|tph|ntu|cp|cst|mmh2o|mmhg|ph"
    r"|days?|seconds|minutes|hours)"
)

# Text that stands in a cell in place of a reading. The first kind is never a state or a label.
OUTAGE = (
    r"(?i)^(?:#.*[!?]|#n/a|#nv|#+|-?1\.#\w+|[+-]?(?:nan|inf|infinity)|null|\\n|\?+|\[-\d+\].*"
    r"|bad (?:input|quality|data|value|total)|(?:i/o|scan) time ?out|comm(?:unication)?s? fail\w*"
    r"|(?:calc|scan|i/o) (?:failed|off|error)|no (?:good )?data.*|no (?:sample|result|value)"
    r"|pt created|intf shut|not connect\w*|inp ?outrange|arc off-?line|out of serv"
    r"|uncertain quality|tag not found|坏值|无数据)$"
)
MISSING = (
    r"(?i)^(?:bad|n/?a|n\.?[ad]\.?|none|nil|-+|–|—|\*+|\.|error|err|fail(?:ed)?|invalid|missing"
    r"|shutdown|configure|pending|unit down|questionable|uncertain|bad\W.*|.*time ?out"
    r"|out ?(?:of )?(?:range|service)|(?:over|under) ?range|<? ?(?:b?dl|lo[dqr]|mdl)|trace|n/s"
    r"|unavailable)$"
)
GOOD_WORDS = r"(?i)^(?:good|ok|valid|true|gut|bon|buen|bo[am]|buon|хорош|好|良好|正常)"
UNCERTAIN_WORDS = r"(?i)^(?:uncertain|questionable|doubtful|suspect|stale)"
BAD_WORDS = (
    r"(?i)^(?:bad|invalid|false|error|fail|fault|comm|reject|cancel|void|not |no data|offline"
    r"|schlecht|mauvais|mal[ao]|ruim|плох|坏|无效)"
)


@dataclass(frozen=True)
class Vendor:
    """A system, the columns it is known by, and its quality codes. Any other code is bad."""

    name: str
    known_by: tuple[str, ...]
    good: Container[int]
    uncertain: Container[int] = ()
    serial: str = ""  # a column of days since 1899-12-30, times a million
    elapsed: str = ""  # a column of seconds since the date and time above the header
    not_tags: str = ""  # a pattern for bookkeeping records among the tags
    series: tuple[str, ...] = ()  # if set, these and all unprefixed columns name a series


_OPC = (range(192, 220), range(64, 92))
VENDORS = (
    Vendor("wonderware", ("tagname vvalue", "tagname qualitydetail"), (0, 133), (16,)),
    Vendor("opc", ("numericid", "_name _value _quality", "opcquality", "dataintegrity"), *_OPC),
    Vendor("opcua", ("statuscode sourcetimestamp",), range(2**30), range(2**30, 2**31)),
    Vendor("wincc", ("varname validity",), (1,), serial="timems", not_tags=r"^\$RT_\w+\$$"),
    Vendor("ignition", ("tstamp", "path quality timestamp"), (0, 192), range(256, 512)),
    Vendor("phd", ("confidence", "conf"), (100,), range(100)),
    Vendor("labview", ("x_value",), (), elapsed="X_Value"),
    Vendor("influxdb", ("_field _value",), (), series=("_measurement", "_field")),
)
SCHEMES = {vendor.name: vendor for vendor in VENDORS if vendor.good}
HOW_TO_SAY = (
    f"give --quality one of {', '.join(SCHEMES)}, the good codes (such as 0,192), or ignore."
)


def is_analysis(name: str) -> bool:
    return name in ANALYSIS or bool(LIKE_ANALYSIS.fullmatch(name))


def vendor_of(columns: Iterable[str]) -> Vendor | None:
    known = {spelling for name in columns for spelling in (name.casefold(), plain(name))}
    fits = (v for v in VENDORS if any(known.issuperset(each.split()) for each in v.known_by))
    return next(fits, None)


def scheme_named(text: str) -> Vendor:
    """The meaning of --quality: a vendor's name, or the good codes."""
    if re.fullmatch(r"\s*-?\d{1,10}(\s*,\s*-?\d{1,10})*\s*", text):
        return Vendor(f"good = {text}", (), [int(code) for code in text.split(",")])
    if text.casefold() not in SCHEMES:
        raise PlantsenseError(f"There is no quality scheme {text!r}; {HOW_TO_SAY}")
    return SCHEMES[text.casefold()]
