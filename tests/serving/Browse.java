import java.math.BigDecimal;
import java.sql.*;

/** Prints what the JDBC driver finds at a URL, as a BI tool would ask for it. */
public class Browse {
    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            StringBuilder line = new StringBuilder(label);
            for (String column : columns) line.append('|').append(rows.getString(column));
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection con = DriverManager.getConnection(arguments[0], arguments[1], System.getenv("PGPASSWORD"))) {
            DatabaseMetaData about = con.getMetaData();
            print("schema", about.getSchemas(null, "main"), "TABLE_SCHEM");
            print("table", about.getTables(null, "main", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
            print("column", about.getColumns(null, "main", "%", "%"), "TABLE_NAME", "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME",
                "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "REMARKS", "ORDINAL_POSITION");
            print("key", about.getPrimaryKeys(null, "main", "agg_sales"), "COLUMN_NAME", "KEY_SEQ");
            print("imported", about.getImportedKeys(null, "main", "fct_sales"), "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME");
            print("exported", about.getExportedKeys(null, "main", "dim_customer"), "FKTABLE_NAME", "FKCOLUMN_NAME");
            print("index", about.getIndexInfo(null, "main", "fct_sales", false, false), "COLUMN_NAME", "NON_UNIQUE");
            print("procedure", about.getProcedures(null, "main", "%"), "PROCEDURE_NAME");
            print("function", about.getFunctions(null, "main", "%"), "FUNCTION_NAME");
            System.out.println("others|" + about.getCatalogs().next() + about.getTypeInfo().next() + about.getSQLKeywords().isEmpty()
                + about.getMaxColumnNameLength() + con.getSchema() + con.isValid(5));
            con.setReadOnly(true);
            con.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            con.setAutoCommit(false);
            PreparedStatement query = con.prepareStatement("select sale, day, sold_at, amount, mass, is_gift, note from main.fct_sales"
                + " where day >= ? and sold_at > ? and amount > ? and units < ? and note <> ? order by sale limit 7");
            query.setFetchSize(3);
            for (int units = 0; units < 8; units++) {  // the driver prepares it, and asks for binary values, from the fifth time
                query.setDate(1, Date.valueOf("2024-03-01"));
                query.setTimestamp(2, Timestamp.valueOf("2024-04-01 10:00:00"));
                query.setBigDecimal(3, new BigDecimal("10.50"));
                query.setInt(4, units);
                query.setString(5, "it's");
                print("row", query.executeQuery(), "sale", "day", "sold_at", "amount", "mass", "is_gift", "note");
            }
            con.commit();
        }
    }
}
