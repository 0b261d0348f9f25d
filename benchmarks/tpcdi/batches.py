"""A seeded brokerage's history and two more days, as the files of TPC-DI's three batches."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

FIRST_DAY = date(2017, 1, 2)
BATCH_DAYS = {1: date(2017, 7, 7), 2: date(2017, 7, 8), 3: date(2017, 7, 9)}
STATUSES = {
    "ACTV": "Active",
    "CMPT": "Completed",
    "CNCL": "Canceled",
    "PNDG": "Pending",
    "SBMT": "Submitted",
    "INAC": "Inactive",
}
TRADE_TYPES = {"TMB": "Market Buy", "TMS": "Market Sell", "TLB": "Limit Buy"}
BROKERS, COMPANIES, PROSPECTS = 5, 6, 30
SYMBOLS = [f"SYM{company}" for company in range(1, COMPANIES + 1)]


@dataclass
class Totals:
    """What a warehouse must hold after the third batch."""

    tiers: dict[int, int] = field(default_factory=dict)
    """Each customer's latest."""
    owners: dict[int, int] = field(default_factory=dict)
    """Each account's customer."""
    cash: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    """Each account's closing balance."""
    trades: dict[int, str] = field(default_factory=dict)
    """Each trade's last status."""
    watches: dict[tuple[int, str], bool] = field(default_factory=dict)
    """Whether each is still active."""
    quotes: int = 0


def write_batches(folder: Path, seed: int = 1) -> Totals:
    brokerage = Brokerage(random.Random(seed))
    for offset in range((BATCH_DAYS[3] - FIRST_DAY).days + 1):
        brokerage.trade_on(FIRST_DAY + timedelta(offset))
    brokerage.add_reference_data()
    for name, lines in brokerage.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return brokerage.totals


def _person(number: int) -> list[str]:
    """Last name, first name, initial and gender. A prospect is the customer of the same number."""
    return [f"Last{number}", f"First{number}", "Q", "MF"[number % 2]]


def _address(number: int) -> list[str]:
    return [f"{number} High St", "", f"{10000 + number}", "Springfield", "OR", "USA"]


def _children(parent: Element, tag: str, names: str, values: list) -> Element:
    element = SubElement(parent, tag)
    for name, value in zip(names.split(), values, strict=True):
        SubElement(element, name).text = str(value)
    return element


def _fixed(*fields: tuple[object, int]) -> str:
    return "".join(str(value).ljust(width) for value, width in fields)


class Brokerage:
    def __init__(self, rng: random.Random) -> None:
        self.rng, self.totals = rng, Totals()
        self.files: dict[str, list[str]] = defaultdict(list)
        self.actions = Element("TPCDI:Actions", {"xmlns:TPCDI": "http://www.tpc.org/tpc-di"})
        self.day, self.batch = FIRST_DAY, 1

    def trade_on(self, day: date) -> None:
        self.day, self.batch = day, min(b for b, last in BATCH_DAYS.items() if day <= last)
        rng, totals, is_history = self.rng, self.totals, self.batch == 1
        if totals.tiers and (not is_history or rng.random() < 0.2):
            self._customer(rng.choice(list(totals.tiers)))
        if totals.owners and (not is_history or rng.random() < 0.1):
            account = rng.choice(list(totals.owners))
            self._account(account, totals.owners[account], self._action("UPDACCT", account))
        if not totals.tiers or not is_history or rng.random() < 0.2:
            self._customer(len(totals.tiers) + 1)
        for _ in range(1 if is_history else 5):
            self._trade()
        for customer in rng.sample(list(totals.tiers), 1 if is_history else 8):
            self._watch(customer, rng.choice(SYMBOLS))
        for symbol in SYMBOLS:
            # No two prices are equal, so a year's high and low each have one date.
            close = rng.randint(20, 90) + totals.quotes / 10_000
            self._change("DailyMarket", "I", day, symbol, close, close + 1, close - 1, 500)
            totals.quotes += 1

    def add_reference_data(self) -> None:
        for code, name in STATUSES.items():
            self._row("Batch1/StatusType.txt", code, name)
        for code, name in TRADE_TYPES.items():
            self._row("Batch1/TradeType.txt", code, name, int("Sell" in name), int("Mar" in name))
        self._row("Batch1/TaxRate.txt", "US1", "National rate", 0.25)
        self._row("Batch1/TaxRate.txt", "OR1", "Local rate", 0.125)
        self._row("Batch1/Industry.txt", "SW", "Software", "TC")
        for number in range(1, 2 * BROKERS + 1):
            job = 314 if number <= BROKERS else 100
            self._row("Batch1/HR.csv", number, 1, *_person(number)[:3], job, "Main", 7, "555-0100")
        for offset in range((BATCH_DAYS[3] - FIRST_DAY).days + 1):
            day = FIRST_DAY + timedelta(offset)
            quarter = f"{day.year}{(day.month + 2) // 3}"
            periods = [day.year, quarter, f"{day:%Y%m}", f"{day:%Y%W}", day.isoweekday()]
            twice = [value for value in (*periods, day.year, quarter) for _ in range(2)]
            self._row("Batch1/Date.txt", f"{day:%Y%m%d}", day, f"{day:%B %d}", *twice, "false")
        for hour in range(24):
            parts = [hour, f"{hour:02}", 0, "00", 0, "00"]
            self._row("Batch1/Time.txt", f"{hour:02}0000", time(hour), *parts, "true", "true")
        for batch, day in BATCH_DAYS.items():
            self._row(f"Batch{batch}/BatchDate.txt", day)
            self._prospects(batch)
            audit = f"Batch{batch}_audit.csv"
            self._row(audit, "DataSet", "BatchID", "Date", "Attribute", "Value", "DValue")
            self._row(audit, "Batch", batch, FIRST_DAY if batch == 1 else day, "FirstDay", "", "")
            self._row(audit, "Batch", batch, day, "LastDay", "", "")
        for company in range(1, COMPANIES + 1):
            self._newswire(company)
        self.files["Batch1/CustomerMgmt.xml"] = [tostring(self.actions, "unicode")]

    def _row(self, name: str, *values: object) -> None:
        self.files[name].append(("," if name.endswith(".csv") else "|").join(map(str, values)))

    def _change(self, table: str, flag: str, *values: object) -> None:
        """After the first batch, a row starts with I or U and a sequence number."""
        name = f"Batch{self.batch}/{table}.txt"
        self._row(name, *([flag, len(self.files[name])] if self.batch > 1 else []), *values)

    def _at(self, hour: int) -> datetime:
        return datetime.combine(self.day, time(hour))

    def _action(self, kind: str, customer: int) -> Element:
        """Only the first batch is XML, so a later one's element belongs to no document."""
        stamp = self._at(9 if kind == "UPDACCT" else 8).isoformat()
        parent = self.actions if self.batch == 1 else Element("unused")
        action = SubElement(parent, "TPCDI:Action", ActionType=kind, ActionTS=stamp)
        return SubElement(action, "Customer", C_ID=str(customer))

    def _customer(self, number: int) -> None:
        is_new, tier = number not in self.totals.tiers, self.rng.randint(1, 3)
        self.totals.tiers[number] = tier
        element = self._action("NEW" if is_new else "UPDCUST", number)
        element.set("C_TIER", str(tier))
        person, tax_id, born = _person(number), f"{number}-TX", date(1960 + number % 30, 5, 4)
        phones = [["1", "503", f"555-01{number:02}", ""], ["", "", "555-0199", "12"], [""] * 4]
        emails, rates = [f"c{number}@example.com", ""], ["OR1", "US1"]
        if self.batch > 1:
            details = [*person, tier, born, *_address(number), *chain(*phones), *emails, *rates]
            self._change("Customer", "I" if is_new else "U", number, tax_id, "ACTV", *details)
        if not is_new:
            return
        element.attrib |= {"C_TAX_ID": tax_id, "C_GNDR": person[3], "C_DOB": str(born)}
        _children(element, "Name", "C_L_NAME C_F_NAME C_M_NAME", person[:3])
        lines = "C_ADLINE1 C_ADLINE2 C_ZIPCODE C_CITY C_STATE_PROV C_CTRY"
        _children(element, "Address", lines, _address(number))
        contact = _children(element, "ContactInfo", "C_PRIM_EMAIL C_ALT_EMAIL", emails)
        for position, phone in enumerate(phones, 1):
            _children(
                contact, f"C_PHONE_{position}", "C_CTRY_CODE C_AREA_CODE C_LOCAL C_EXT", phone
            )
        _children(element, "TaxInfo", "C_LCL_TX_ID C_NAT_TX_ID", rates)
        self._account(number, number, element)

    def _account(self, number: int, customer: int, parent: Element) -> None:
        flag = "U" if number in self.totals.owners else "I"
        self.totals.owners[number] = customer
        broker, name = self.rng.randint(1, BROKERS), f"Savings & more, {self.day}"
        element = _children(parent, "Account", "CA_B_ID CA_NAME", [broker, name])
        element.attrib |= {"CA_ID": str(number), "CA_TAX_ST": "1"}
        if self.batch > 1:
            self._change("Account", flag, number, broker, customer, name, 1, "ACTV")

    def _trade(self) -> None:
        rng, number = self.rng, len(self.totals.trades) + 1
        account, status = rng.choice(list(self.totals.owners)), rng.choice(["CMPT", "CMPT", "CNCL"])
        self.totals.trades[number] = STATUSES[status]
        quantity, price = rng.randint(1, 50), rng.randint(20, 90)
        order = [rng.choice(list(TRADE_TYPES)), 1, rng.choice(SYMBOLS), quantity, price, account]
        costs = [price, 2.5, 1.5, 0.5] if status == "CMPT" else [""] * 4
        if self.batch == 1:
            self._row("Batch1/TradeHistory.txt", number, self._at(10), "SBMT")
            self._row("Batch1/TradeHistory.txt", number, self._at(11), status)
        else:
            self._change("Trade", "I", number, self._at(10), "SBMT", *order, "Desk", *[""] * 4)
        self._change("Trade", "U", number, self._at(11), status, *order, "Desk", *costs)
        if status == "CMPT":
            self._change("HoldingHistory", "I", number, number, 0, quantity)
            self._change("CashTransaction", "I", account, self._at(12), quantity * price, "Trade")
            self.totals.cash[account] += quantity * price

    def _watch(self, customer: int, symbol: str) -> None:
        """A watch is placed once and cancelled at most once."""
        active = self.totals.watches.get((customer, symbol))
        if active is not False:
            self.totals.watches[customer, symbol] = not active
            action = "CNCL" if active else "ACTV"
            self._change("WatchHistory", "I", customer, symbol, self._at(13), action)

    def _prospects(self, batch: int) -> None:
        """Each batch lists them all, and one more. Some who are not customers grow richer."""
        for number in range(1, 4 * (PROSPECTS + batch), 4):
            worth = 50_000 * number + (batch if number > 100 else 0)
            means = [2_000 * number, number % 5, number % 6, "M", 20 + number % 50, 500 + number]
            row = [f"A{number}", *_person(number), *_address(number), "555-0100", *means]
            self._row(f"Batch{batch}/Prospect.csv", *row, "O", "Acme", number % 9, worth)

    def _newswire(self, company: int) -> None:
        """Records of fixed width, which name a company by its number or by its name."""
        name, key = f"Company {company}", f"{company:010}"
        reference = key if company % 2 else name

        def record(day: date, kind: str, text: str) -> None:
            file = f"Batch1/FINWIRE{day.year}Q{(day.month + 2) // 3}"
            self.files[file].append(f"{day:%Y%m%d}-090000{kind}{text}")

        for day, rating in ((date(2015, 1, 5), "AA"), (date(2017, 3, company), "BB")):
            head = _fixed((name, 60), (key, 10), ("ACTV", 4), ("SW", 2), (rating, 4), (19900101, 8))
            place = _fixed(*zip(_address(company), (80, 80, 12, 25, 20, 24), strict=True))
            record(day, "CMP", head + place + _fixed(("Chief", 46), ("Makes software", 150)))
        for day, dividend in ((date(2015, 1, 6), 1.5), (date(2017, 5, company), 2.5)):
            head = _fixed((SYMBOLS[company - 1], 15), ("COMMON", 6), ("ACTV", 4), (name, 70))
            terms = _fixed(("NYSE", 6), (10**6, 13), (19950101, 8), (19960101, 8), (dividend, 12))
            record(day, "SEC", head + terms + reference)
        for quarter in range(7):
            start = date(2016 + quarter // 4, 1 + 3 * (quarter % 4), 1)
            head = f"{start.year}{quarter % 4 + 1}{start:%Y%m%d}{start:%Y%m%d}"
            earned = self.rng.randint(1, 16) / 4
            figures = [9000.5, 800.25, earned, earned, 0.125, 70.5, 600.5, 50.5, 10**6, 10**6]
            widths = (17, 17, 12, 12, 12, 17, 17, 17, 13, 13)
            record(start, "FIN", head + _fixed(*zip(figures, widths, strict=True)) + reference)
