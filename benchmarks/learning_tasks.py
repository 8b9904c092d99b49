"""The learning benchmark's tasks. Model-written, and fixed before the benchmark first ran.

A task has its wording, which is all that the server sees, and the steps that solving it takes.
"""

from typing import NamedTuple


class Task(NamedTuple):
    kind: str
    text: str
    steps: tuple[str, ...]


def _tasks(kind, table):
    rows = [line.split("|") for line in table.strip().splitlines()]
    return [Task(kind, text.strip(), tuple(steps.split())) for steps, text in rows]


RECORDED = [
    _tasks(
        "script",
        """
        clock read   | Write a Python script that stamps the notes file with the time
        fetch report | I need a Python script that pings the status page and says how it went
        read report  | Write a script to count the lines of the access log
        clock fetch  | Script the hourly download of exchange rates, in Python
        join read    | Make a small script that loads the settings from the config folder
        report join  | Can you write a Python script showing where backups are kept?
        fetch read   | A script, please, that compares our price list with the supplier's feed
        clock report | Write a quick script announcing when the nightly build started
        """,
    ),
    _tasks(
        "function",
        """
        signature         | Add a function to the billing library that totals an invoice
        signature mapping | Write a helper function that groups orders by country
        signature default | We need a library function that greets a user, with an optional title
        signature mapping | Implement a function counting the words of a review
        signature default | Add a helper to format a price, with or without a symbol
        signature mapping | Write the function that indexes products by their code
        signature         | Give the shipping module a function for parcel weight
        signature default | Implement a slug function that can take a prefix
        """,
    ),
    _tasks(
        "insert",
        """
        12.50 eur | Write the SQL to record a payment of 12.50 eur
        40 usd    | Insert a payment of 40 usd into the ledger
        7.25 GBP  | A customer paid 7.25 GBP. Add the payment to the database
        99.99 chf | Record 99.99 chf in the payments table
        15 EUR    | I need an INSERT for a payment of 15 EUR
        3.10 usd  | Book a card payment of 3.10 usd, in SQL
        250 sek   | Add a row for the 250 sek payment that came in today
        64.80 USD | SQL please: store a payment of 64.80 USD
        """,
    ),
    _tasks(
        "report",
        """
        count NL | Write a query that counts our customers in NL
        names DE | List the customers in DE, as a SQL query
        count FR | How many customers do we have in FR? Give me the query
        names NL | I need a report of the customer names for NL
        count DE | Query the number of customers in DE
        names FR | Write a SELECT for the names of customers in FR
        count ES | For the monthly report, count the customers in ES
        names ES | Which customers are in ES? Write the query
        """,
    ),
]

HELD_OUT = [
    *_tasks(
        "script",
        """
        read clock        | Write a script that archives today's journal
        fetch             | Python script to check whether the shop is up
        join read report  | I'd like a script that shows the newest entry in the changelog
        clock report      | Put together some Python that tells how long until midnight
        fetch report      | Automate checking the weather feed from cron
        join              | Write a Python one-off that finds the cache folder
        read fetch clock  | We need a script uploading the daily sales file
        report            | Draft a script that lists the team's on-call order
        read              | Load the word list and drop duplicates, in Python
        clock join        | Knock up a command-line tool that names the next snapshot
        """,
    ),
    *_tasks(
        "function",
        """
        signature         | Write a function that reverses a postcode
        signature mapping | Add a helper that tallies votes by candidate
        signature default | Implement a function to pad a label, with an optional filler
        signature mapping | The search library needs a way to map tags to articles
        signature         | Create a utility for trimming a headline
        signature default | Can you add a function that signs off an email?
        signature mapping | Write a Python function that inverts a lookup table
        signature         | Extend the tax module so that it can round a rate
        signature default | I want a helper function for building a page title
        signature mapping | Define a routine that buckets scores by grade
        """,
    ),
    *_tasks(
        "insert",
        """
        18.40 nok | Record a payment of 18.40 nok
        5 eur     | Write an INSERT for a 5 eur payment
        72.15 CAD | We received 72.15 CAD by bank transfer. Put it in the database
        310 dkk   | Add the 310 dkk payment to the ledger
        0.99 usd  | SQL to save a 0.99 usd payment, please
        44 GBP    | Log that somebody paid 44 GBP
        8.75 aud  | Enter a new payment: 8.75 aud
        120 pln   | The till took 120 pln. Write the statement that stores it
        27.30 eur | Insert 27.30 eur into payments
        61 usd    | Register an incoming payment worth 61 usd
        """,
    ),
    *_tasks(
        "report",
        """
        count IT | Count the customers in IT with a query
        names IT | Give me a query listing customers in IT
        count PT | How big is our customer base in PT?
        names PT | SQL for a report of everyone who buys from us in PT
        count BE | Write a query for the total of customers in BE
        names BE | Pull the names of our BE customers
        count AT | Sales wants the AT customer count
        names AT | Select all customers located in AT
        count IE | Report how many accounts we have in IE
        names IE | Who are our clients in IE? A query will do
        """,
    ),
]
