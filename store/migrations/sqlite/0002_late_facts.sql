-- A listing of one day reads only that day's facts. These rare ones can change a day that is long past. A body starts
-- with {" and its kind, and a query must repeat a condition word for word to use its index.
CREATE INDEX late_trades ON facts (number)
WHERE substr(body, 3, 11) IN ('fill_entere', 'fill_voided', 'foreign_tra');

CREATE INDEX clock_resets ON facts (number) WHERE substr(body, 3, 11) = 'clock_reset';
