GIVEN s = '31/01/2024' ; '1/2/2024' ; '30/02/2024' ; '31/01/24' ; '31/01/2024 x' ; ' 31/01/2024' ; '' ; NULL
  to_date(s, 'dd/MM/yyyy')
  array(try_to_date(s, 'd/M/yyyy'), try_to_date(s, 'dd/MM/yy'), try_to_date(s))
  unix_timestamp(s, 'd/M/yyyy')
GIVEN s, n = 'Jan 5, 2024 12:07 AM', 20240229 ; 'SEP 15, 1999 1:07 pm', 2024366 ; 'March 5, 2024 13:07 PM', 202402
  array(try_to_timestamp(s, 'MMM d, yyyy h:mm a'), try_to_timestamp(s, "MMMM d, yyyy HH:mm 'PM'"), try_to_timestamp(string(n), 'yyyyMMdd'), try_to_timestamp(string(n), 'yyyyDDD'), try_to_timestamp(string(n), 'yyyyMM'), to_timestamp(n))
ZONE Europe/Berlin
GIVEN s = '2024-01-31T10:00:00.25+02:00' ; '2024-01-31T10:00:00Z' ; '2024-10-27T02:30:00' ; '2024-01-31T24:00:00' ; '2024-01-31T10:00:00-0330' ; '2024-01-31T10:00:00 UTC' ; '2024-01-31' ; NULL
  array(try_to_timestamp(s, "yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]"), try_to_timestamp(s, "yyyy-MM-dd'T'HH:mm:ssZ"), try_to_timestamp(s, "yyyy-MM-dd'T'HH:mm:ss z"), try_to_timestamp(s, "yyyy-MM-dd['T'HH:mm:ss]"), try_to_timestamp(s))
  to_timestamp_ltz(s)
  to_timestamp_ntz(s, "yyyy-MM-dd'T'HH:mm:ss")
  to_date(s)
ZONE UTC
GIVEN s = '13:05 AM' ; '01:05 PM' ; '12:30 AM' ; '13:05 PM' ; '00:30 am' ; '13:05'
  array(try_to_timestamp(s, 'HH:mm a'), try_to_timestamp(s, 'HH:mm[ a]'), try_to_timestamp(s, 'hh:mm[ a]'))
GIVEN s = 'EST' ; 'EDT' ; 'pdt' ; 'CEST' ; 'JST' ; 'AEST' ; 'UTC' ; 'GMT' ; 'Z' ; 'Europe/Paris' ; '+02:00' ; 'XYZ'
  array(try_to_timestamp('2024-07-05 09:30 ' || s, 'yyyy-MM-dd HH:mm z'), try_to_timestamp('2024-01-05 09:30 ' || s, 'yyyy-MM-dd HH:mm z'), try_to_timestamp('2024-07-05 09:30 ' || s, 'yyyy-MM-dd HH:mm VV'))
GIVEN s = '12052024' ; '1052024' ; '112024' ; '20240105093007123' ; '093007123' ; '2024-01-05t09:30z'
  array(try_to_date(s, 'Mddyyyy'), try_to_date(s, 'MMddyyyy'), try_to_date(s, 'Myyyy'), try_to_date(s, 'Mddyy'), try_to_date(s, 'yyyyMd'))
  array(try_to_timestamp(s, 'yyyyMMddHHmmssSSS'), try_to_timestamp(s, 'HHmmssSSS'), try_to_timestamp(s, "yyyy-MM-dd'T'HH:mmX"))
