#if !NO_PACKAGES
using Microsoft.Data.Sqlite;
using Microsoft.EntityFrameworkCore;
#endif

namespace Service;

sealed class Product
{
    public int Id { get; set; }
    public string Sku { get; set; } = "";
    public string Description { get; set; } = "";
    public decimal Price { get; set; }

    public static Product Make(int id) =>
        new() { Id = id, Sku = $"SKU-{id:D8}", Description = Text.Of(id, 100), Price = id % 500 };

    public static List<Product> Page(int page, int size) =>
        Enumerable.Range(page * size, size).Select(Make).ToList();
}

#if !NO_PACKAGES
sealed class ShopDb(DbContextOptions<ShopDb> options) : DbContext(options)
{
    public const string Source = "Data Source=shop;Mode=Memory;Cache=Shared";
    static SqliteConnection? keeper; // An in-memory database lasts while one connection is open.

    public DbSet<Product> Products => Set<Product>();

    public static void Use(DbContextOptionsBuilder options) => options.UseSqlite(Source);

    public static void Seed(int rows)
    {
        keeper = new SqliteConnection(Source);
        keeper.Open();
        using var command = keeper.CreateCommand();
        command.CommandText = """
            CREATE TABLE Products(Id INTEGER PRIMARY KEY, Sku TEXT, Description TEXT, Price TEXT);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
            INSERT INTO Products
            SELECT i, printf('SKU-%08d', i), printf('Product number %040d', i), i % 500 FROM n;
            """;
        command.Parameters.AddWithValue("$rows", rows);
        command.ExecuteNonQuery();
    }
}
#endif

static class Text
{
    /// <summary>A text of the given length that differs for each seed.</summary>
    public static string Of(int seed, int length) => $"text {seed} ".PadRight(length, '.');
}
