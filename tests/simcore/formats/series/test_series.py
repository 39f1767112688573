"""The layouts of time series, and how they meet a workload's clock.

The headers follow operators' exports; the values are made up.
"""

import json
import subprocess

import pandas as pd
import pytest
from conftest import BATCHLOOP, outside_data, swf
from support.runs import jobs_in

NEW_YEAR = 1_704_067_200  # 2024-01-01T00:00Z
COLUMNS = {"--carbon": "carbon_grams", "--price": "energy_cost"}


def unix(date):
    return int(pd.Timestamp(date, tz="UTC").timestamp())


def dated(start, hours, zone=""):
    """One job for each hour from `start` on."""
    header = f"; UnixStartTime: {start}\n" + (f"; TimeZoneString: {zone}\n" if zone else "")
    return header + undated(hours)


def undated(hours):
    return swf(*((3600 * hour, 3600, 1) for hour in range(hours)))


class Priced:
    """A run on one node that draws 1 kW, so that each hour's job pays that hour's value."""

    def __init__(self, folder, flag, series, log, *flags):
        if isinstance(series, str):
            (folder / "series").write_text(series)
            series = "series"
        (folder / "log").write_text(log)
        machine = ["--nodes", "1", "--cores", "2", "--watts", "idle=0,busy=1kW"]
        command = [BATCHLOOP, "run", "--workload", "log", *machine, flag, series, *flags]
        done = subprocess.run(
            [*command, "--out", "out"], cwd=folder, text=True, capture_output=True
        )
        self.status, self.printed, self.messages = done.returncode, done.stdout, done.stderr
        self.out, self.flag = folder / "out", flag

    @property
    def values(self):
        assert self.status == 0, self.messages
        cells = [job[COLUMNS[self.flag]] for job in jobs_in(self.out / "jobs.csv").values()]
        return [float(cell) if cell else None for cell in cells]

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())


# Each has 100, 300 and 200 g/kWh in the first three hours of 2024, in UTC.
CARBON = {
    "seconds": "0,100\n3600,300\n7200,200",
    "durations": "time value\n0 100\n1h 300\n2h 200",
    "hours": "hour;gCO2/kWh\n0;100\n1;300\n2;200",
    "unix": f"timestamp,co2\n{NEW_YEAR},100\n{NEW_YEAR + 3600},300\n{NEW_YEAR + 7200},200",
    "milliseconds": "".join(
        f"{1000 * (NEW_YEAR + 3600 * i)}\t{value}\n" for i, value in enumerate((100, 300, 200))
    ),
    "spreadsheet": "Date (UTC),CO2\n45292,100\n45292.0416667,300\n45292.0833333,200",
    "times of day": "from,carbon\n01:00,300\n02:00,200\n23:00,100",
    "numbered rows": ",time,value\n0,2024-01-01T00:00Z,100\n1,2024-01-01T01:00Z,300\n"
    "2,2024-01-01T02:00Z,200",
    "newest first": "My grid\n\nTime;kg CO2 per kWh\n2024-01-01 03:00+01:00;0,2\n;\n"
    "2024-01-01 02:00+01:00;0,3\n2024-01-01 01:00+01:00;0,1",
    "halves": "Datetime (UTC),Forecast Carbon Intensity (gCO2/kWh),Actual Carbon Intensity "
    "(gCO2/kWh),Index\n"
    + "".join(
        f"2024-01-01T0{i // 2}:{i % 2 * 3}0Z,7,{value},low\n"
        for i, value in enumerate((50, 150, 300, 300, 190, 210))
    ),
    "life cycle": "Datetime (UTC),Zone id,Carbon intensity gCO₂eq/kWh (direct),Carbon intensity "
    "gCO₂eq/kWh (Life cycle),Renewable energy percentage (RE%)\n2024-01-01 00:00:00,DE,100,1,2\n"
    "2024-01-01 01:00:00,DE,300,1,2\n2024-01-01 02:00:00,DE,200,1,2",
    "ends": "Interval ending (UTC+10),t CO2/MWh\n2024-01-01 11:00,0.1\n2024-01-01 12:00,0.3\n"
    "2024-01-01 13:00,0.2",
    "json": json.dumps(
        {
            "data": [
                {
                    "from": f"2024-01-01T0{i}:00Z",
                    "to": f"2024-01-01T0{i + 1}:00Z",
                    "intensity": {"forecast": 7, "actual": value, "index": "low"},
                }
                for i, value in enumerate((100, 300, 200))
            ]
        }
    ),
}

# Each has -10, 1,200.5 and 80 for a MWh in those hours.
PRICES = {
    "entsoe": (
        "EUR",
        '"MTU (CET/CEST)","Area","Sequence","Day-ahead Price (EUR/MWh)",'
        '"Intraday Period (CET/CEST)","Intraday Price (EUR/MWh)"\n'
        + "".join(
            f'"01/01/2024 0{i}:00:00 - 01/01/2024 0{i + 1}:00:00","BZN|NL","Without Sequence",'
            f'"{value}","",""\n'
            for i, value in enumerate((-10, 1200.5, 80), 1)
        ),
    ),
    "smard": (
        "EUR",
        "Datum von;Datum bis;Deutschland/Luxemburg [€/MWh] Originalauflösungen;DE/AT/LU [€/MWh]\n"
        "01.01.2024 01:00;01.01.2024 02:00;-10,00;-\n01.01.2024 02:00;01.01.2024 03:00;1.200,50;-\n"
        "01.01.2024 03:00;01.01.2024 04:00;80,00;-",
    ),
    "older smard": (
        "EUR",
        "Date;Start;End;Germany/Luxembourg [€/MWh]\nJan 1, 2024;1:00 AM;2:00 AM;-10.00\n"
        "Jan 1, 2024;2:00 AM;3:00 AM;1,200.50\nJan 1, 2024;3:00 AM;4:00 AM;80.00",
    ),
    "caiso": (
        "USD",
        "INTERVALSTARTTIME_GMT,INTERVALENDTIME_GMT,OPR_DT,OPR_HR,NODE,LMP_TYPE,POS,MW,GROUP\n"
        + "".join(
            f"2024-01-01T0{i}:00:00-00:00,2024-01-01T0{i + 1}:00:00-00:00,2023-12-31,{17 + i},"
            f"NP15,{part},0,{value if part == 'LMP' else 3},1\n"
            for part in ("MCC", "LMP")
            for i, value in ((1, 1200.5), (0, -10), (2, 80))
        ),
    ),
    "units below": (
        "EUR",
        "Date (GMT+1),Day Ahead Auction\n,Price (EUR/MWh)\n2024-01-01T01:00,-10\n"
        "2024-01-01T02:00,1200.5\n2024-01-01T03:00,80",
    ),
    "pence": ("GBP", "time,price_p_per_kWh\n0,-1\n3600,120.05\n7200,8"),
}


@pytest.mark.parametrize("layout", CARBON)
def test_layouts_of_carbon(tmp_path, layout):
    run = Priced(tmp_path, "--carbon", CARBON[layout], dated(NEW_YEAR, 3))
    assert run.values == pytest.approx([100, 300, 200])
    assert run.summary["carbon_grams"] == pytest.approx(600)


@pytest.mark.parametrize("layout", PRICES)
def test_layouts_of_prices(tmp_path, layout):
    currency, series = PRICES[layout]
    run = Priced(tmp_path, "--price", series, dated(NEW_YEAR, 3))
    assert run.values == pytest.approx([-0.01, 1.2005, 0.08])
    assert run.summary["currency"] == currency and not run.messages


def test_the_choice_among_columns_is_told_and_can_be_changed(tmp_path):
    series = CARBON["life cycle"]
    assert "(direct)" in Priced(tmp_path, "--carbon", series, dated(NEW_YEAR, 1)).messages
    chosen = Priced(tmp_path, "--carbon", series, dated(NEW_YEAR, 1), "--carbon-column", "life")
    assert chosen.values == pytest.approx([1]) and not chosen.messages


@pytest.mark.parametrize(
    ("flag", "series", "cause", "remedy", "value"),
    [
        ("--price", "t,price\n0,50", "expected a unit", ["--price-column", ":EUR/MWh"], 0.05),
        ("--carbon", "t,co2\n0,0.3", "too low", ["--carbon-column", ":kg/kWh"], 300),
        ("--price", "t,DE €/MWh,FR €/MWh\n0,1,2", "can be", ["--price-column", "FR"], 0.002),
        ("--carbon", "t,zone,co2\n0,DE,9\n0,FR,5", '"DE" or "FR"', ["--carbon-column", "fr"], 5),
        ("--carbon", "t,co2\n2023-01-01,7\n2023-01-02,7", "--grid-start 2023-01-02", [], 0),
        ("--carbon", "t,co2\n2023-01-01,7\n2023-01-02,7", "runs from", ["--grid-repeat"], 7),
        ("--carbon", PRICES["smard"][1], "expects a column of carbon", [], 0),
        ("--carbon", "t,co2\n0,5\n60,-5", "series:3: expected a carbon intensity of 0", [], 0),
        ("--carbon", "t,co2\n0,5\n60,high", 'series:3: expected a number, found "high"', [], 0),
        ("--carbon", "t,co2\n0,high\n60,5", 'series:2: expected a number, found "high"', [], 0),
        ("--power-cap", "from,to,kW\n2023-01-01,2023-01-02,5", "jobs are submitted from", [], 0),
        ("--carbon", "t,co2\n0,12,5", "series:2: expected 2 cells", [], 0),
        ("--carbon", "t,co2\n01/02/2024,5", "day/month or month/day", [], 0),
        ("--carbon", "t,co2\n2023-12-30,5\n2023-12-31,\n2024-01-03,5", "no values from", [], 0),
        ("--carbon", "nothing", "expected a table", [], 0),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, flag, series, cause, remedy, value):
    run = Priced(tmp_path, flag, series, dated(NEW_YEAR, 1))
    assert run.status == 2 and cause in run.messages, run.messages
    if remedy:
        mended = Priced(tmp_path, flag, series, dated(NEW_YEAR, 1), *remedy)
        assert mended.values == pytest.approx([value])


@pytest.mark.parametrize("day", ["2024-03-30 22:00", "2024-10-26 22:00"])
@pytest.mark.parametrize(("name", "flags"), [("MTU (CET)", []), ("t", ["--grid-zone", "CET"])])
def test_local_times_follow_summer_time(tmp_path, day, name, flags):
    hours = pd.date_range(day, periods=6, freq="h", tz="UTC").tz_convert("Europe/Berlin")
    rows = [f"{hour:%d.%m.%Y %H:%M},{10 + i}" for i, hour in enumerate(hours)]
    run = Priced(
        tmp_path, "--carbon", "\n".join([f"{name},co2", *rows]), dated(unix(day), 6), *flags
    )
    assert run.values == pytest.approx([10, 11, 12, 13, 14, 15]) and not run.messages


def test_a_daily_tariff_follows_the_summer_time_of_the_log(tmp_path):
    log = dated(unix("2024-03-30 05:00"), 26, "Europe/Berlin")
    values = Priced(tmp_path, "--carbon", "t,co2\n07:00,20\n22:00,10", log).values
    assert values == pytest.approx([10, *[20] * 15, *[10] * 8, 20, 20])


def test_a_log_in_local_time_is_told_so_and_takes_its_zone(tmp_path):
    log = "JobID|Submit|Start|End|NNodes\n1|{0}T01:00:00|{0}T01:00:00|{0}T02:00:00|1\n"
    log, series = log.format("2024-01-01"), CARBON["unix"]
    as_utc = Priced(tmp_path, "--carbon", series, log)
    assert as_utc.values == pytest.approx([300]) and "log=Europe/Berlin" in as_utc.messages
    local = Priced(tmp_path, "--carbon", series, log, "--grid-zone", "log=Europe/Berlin")
    assert local.values == pytest.approx([100]) and "--grid-zone" not in local.messages


def test_a_workload_without_dates_begins_with_the_series_or_where_it_is_told(tmp_path):
    run = Priced(tmp_path, "--carbon", CARBON["unix"], undated(2))
    assert run.values == pytest.approx([100, 300]) and "2024-01-01T00:00:00Z" in run.messages
    later = ["--grid-start", "2024-01-01 01:00"]
    assert Priced(tmp_path, "--carbon", CARBON["unix"], undated(2), *later).values == pytest.approx(
        [300, 200]
    )
    cut = Priced(tmp_path, "--carbon", CARBON["unix"], undated(2), *later, "--from", "1h")
    assert cut.values == pytest.approx([200])


def test_a_short_gap_is_filled_with_a_warning(tmp_path):
    rows = "".join(f"{3600 * hour},{10 + hour}\n" for hour in range(20) if hour != 2)
    run = Priced(tmp_path, "--carbon", rows.replace(",14", ",n/e"), undated(6))
    assert run.values == pytest.approx([10, 11, 11, 13, 13, 15])
    assert "lacks values for 2 h" in run.messages


def test_a_run_that_outlasts_the_series_has_no_total(tmp_path):
    run = Priced(tmp_path, "--carbon", CARBON["seconds"], swf((0, 3600, 1), (3600, 9000, 1)))
    assert run.values == [pytest.approx(100), None]
    assert "carbon_grams" not in run.summary and run.summary["seconds_past_series"] == 1800
    assert "--grid-repeat" in run.printed


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("DE-LU-2023-carbon", 4),
        ("US-CAL-CISO-2023-carbon", 4),
        ("DE-LU-2023-price", 2),
        ("US-CAL-CISO-2023-price", 2),
        ("fr-2020-carbon", 1),
        ("gb-2020-carbon", 1),
    ],
)
def test_published_files_give_the_integral_of_all_their_rows(tmp_path, name, column):
    path = outside_data(f"measured/grid/{name}.csv.gz")
    table = pd.read_csv(path)
    times = pd.to_datetime(table.iloc[:, 0], utc=True)
    hours = (times.diff().shift(-1).ffill() / pd.Timedelta("1h")).to_numpy()
    log = f"; UnixStartTime: {times[0].timestamp():.0f}\n" + swf((0, round(3600 * hours.sum()), 1))
    flag, unit = ("--price", 1e-3) if "price" in name else ("--carbon", 1)
    run = Priced(tmp_path, flag, path, log)
    assert run.values == pytest.approx([unit * hours @ table.iloc[:, column]], rel=1e-9)
    assert "lacks values" not in run.messages
