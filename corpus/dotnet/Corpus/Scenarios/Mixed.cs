namespace Corpus.Shop;

sealed class Product
{
    public string Name;
    public decimal Price;
    public Product Accessory;
}

sealed class OrderLine
{
    public Product Product;
    public decimal Price;
    public int Quantity;
}

sealed class Order
{
    public long Id;
    public DateTime Placed;
    public Customer Customer;
    public OrderLine[] Lines;
    public string Status;
    public byte[] Receipt;
    public Order Related;
}

sealed class PostalAddress
{
    public string Street, City;
    public int Code;
}

sealed class Customer
{
    public int Id;
    public string Name, Email;
    public PostalAddress Address;
    public List<Order> Orders;
    public Customer Referrer;
}

sealed class Event
{
    public Event Next;
    public long Time;
}

/// <summary>
/// <c>mixed [CUSTOMERS]</c>: the benchmark's heap, by default about 21 million objects in 1.5 GB. It
/// has shared products, cycles, random cross links, duplicate strings, a deep list and garbage.
/// </summary>
static class Mixed
{
    const int OrdersEach = 5, LinesEach = 4;

    static readonly Random Dice = new(1);
    static readonly string[] Statuses = ["placed", "paid", "shipped", "delivered", "returned"];

    // First, so that a depth-first search such as ClrMD's comes to it before all the rest.
    static Event Journal;
    static Product[] Catalogue;
    static Dictionary<int, Customer> Customers;

    [Scenario("mixed")]
    static object Run(string[] args)
    {
        int count = args.Length > 0 ? int.Parse(args[0]) : 400_000, depth = count * 5 / 2;

        Catalogue = [.. Enumerable.Range(0, count / 4).Select(i => new Product { Name = $"product {i}", Price = i })];
        foreach (var product in Catalogue)
            product.Accessory = Pick(Catalogue);
        Customers = Enumerable.Range(0, count).ToDictionary(id => id, MakeCustomer);
        CrossLink();

        var oldest = Journal = new Event();
        for (int i = 1; i < depth; i++)
            Journal = new Event { Next = Journal, Time = i };

        // Promoted while still held, so that this garbage outlasts collections of the young.
        var expired = Enumerable.Range(count, count / 25).Select(MakeCustomer).ToArray();
        GC.Collect();
        GC.Collect();
        return new
        {
            Customers = count,
            Expired = expired.Length,
            Depth = depth,
            Deep = new Address(oldest),
            Unreachable = new Address(expired[^1]),
            Large = new Address(Customers),
        };
    }

    static T Pick<T>(IReadOnlyList<T> items) => items[Dice.Next(items.Count)];

    static Customer MakeCustomer(int id)
    {
        var customer = new Customer
        {
            Id = id,
            Name = $"Customer number {id}",
            Email = $"customer.{id}@example.com",
            Address = new PostalAddress { Street = $"{Dice.Next(50_000)} High Street", City = $"City {Dice.Next(500)}" },
            Orders = new List<Order>(OrdersEach),
        };
        for (int i = 0; i < OrdersEach; i++)
            customer.Orders.Add(MakeOrder(customer));
        return customer;
    }

    static Order MakeOrder(Customer customer)
    {
        var order = new Order
        {
            Customer = customer,
            Lines = new OrderLine[Dice.Next(1, 2 * LinesEach)],
            Status = new string(Pick(Statuses)),
            Receipt = new byte[Dice.Next(32, 352)],
        };
        Dice.NextBytes(order.Receipt);
        for (int i = 0; i < order.Lines.Length; i++)
            order.Lines[i] = new OrderLine { Product = Pick(Catalogue), Quantity = i + 1 };
        return order;
    }

    static void CrossLink()
    {
        foreach (var customer in Customers.Values)
        {
            customer.Referrer = Customers[Dice.Next(Customers.Count)];
            foreach (var order in customer.Orders)
                order.Related = Pick(Customers[Dice.Next(Customers.Count)].Orders);
        }
    }
}
