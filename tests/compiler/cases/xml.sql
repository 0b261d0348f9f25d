GIVEN x = '<a><b>1</b><b>2.5</b><c id="7">text</c></a>' ; '<a/>' ; NULL
  xpath(x, 'a/b/text()')
  xpath_string(x, 'a/c')
  xpath_boolean(x, 'a/c')
  xpath_short(x, 'count(a/b)')
  xpath_int(x, 'a/c/@id')
  xpath_long(x, 'sum(a/b)')
  xpath_float(x, 'sum(a/b)')
  xpath_double(x, 'a/b[2]')
  xpath_number(x, 'count(a/*)')
  from_xml(x, 'b ARRAY<DOUBLE>, c STRUCT<_id: INT, _VALUE: STRING>')
GIVEN
  to_xml(named_struct('a', 1, 'b', array('x', 'y<')))
  schema_of_xml('<a><b>1</b><b>2.5</b><c id="7">text</c></a>')
