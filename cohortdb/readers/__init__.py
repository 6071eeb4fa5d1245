"""Reading files into frozen records, or into named columns. Nothing here touches the database."""
