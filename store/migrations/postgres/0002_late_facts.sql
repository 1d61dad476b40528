-- The indexes of the SQLite journal, whose migration gives the reasons for them.
CREATE INDEX late_trades ON facts (number)
WHERE substr(body, 3, 11) IN ('fill_entere', 'fill_voided', 'foreign_tra');

CREATE INDEX clock_resets ON facts (number) WHERE substr(body, 3, 11) = 'clock_reset';
