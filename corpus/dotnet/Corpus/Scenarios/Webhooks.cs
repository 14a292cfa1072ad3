using System.Runtime.Loader;

namespace Corpus.Hooks;

enum Delivery { Waiting, Retrying, Failed }

struct Window
{
    public int First, Last;
}

/// <summary>Its name is a keyword of SQL.</summary>
sealed class Group
{
    public string Name;
}

/// <summary>Its fields have the names of columns that every object has.</summary>
sealed class Subscriber
{
    public string Address, Type;
    public Group Group;
}

class Webhook
{
    public string Tenant { get; init; }
    public int Id;
    public Delivery State;
    public Subscriber Subscriber;
    public byte[] Body;
    public Window Window;
    public DateTime Created;
    public TimeSpan Timeout;
    public decimal Cost;
    public object Tag;
}

sealed class SignedWebhook : Webhook
{
    public string Signature;
}

sealed class Profile
{
    public byte[] Picture;
}

sealed class Template;

/// <summary>
/// A service with a queue that one tenant fills, a cache, and classes that were loaded twice.
/// corpus/java has its twin, so that the same queries run on both.
/// </summary>
static class Dispatcher
{
    const int Hooks = 1000, Signed = 30, Users = 50, Dropped = 20;

    static readonly Queue<Webhook> Pending = new();
    static readonly Dictionary<string, Profile> Profiles = [];
    static readonly Dictionary<long, Window> Windows = new() { [7] = new Window { First = 1, Last = 2 } };
    static readonly List<object> Templates = [];
    static readonly List<int> Spare = new(5000);
    static Group[] Groups;

    [Scenario("webhooks")]
    static object Run()
    {
        string[] names =
        [
            "staff", "=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "a;=1", "a\n=1", "say \"hi\", twice",
            "\u001b]0;title\u0007\u001b[2J\u009b", "größe 日本語",
        ];
        Groups = [.. names.Select(name => new Group { Name = name })];
        var subscribers = Enumerable.Range(0, 5)
            .Select(i => new Subscriber { Address = $"https://example.com/{i}", Type = "http", Group = Groups[0] }).ToArray();
        for (int i = 0; i < Hooks + Signed + Dropped; i++)
            Pending.Enqueue(Make(i, subscribers[i % 4]));
        for (int i = 0; i < Users; i++)
            Profiles[$"user-{i}"] = new Profile { Picture = new byte[100_000 + 8 * i] };
        for (int i = 0; i < 2; i++)
        {
            var context = new AssemblyLoadContext($"theme-{i}", isCollectible: true);
            Templates.Add(context);
            var copy = context.LoadFromAssemblyPath(typeof(Template).Assembly.Location);
            Templates.Add(Activator.CreateInstance(copy.GetType(typeof(Template).FullName)));
        }
        Templates.Add(subscribers);
        GC.Collect();
        for (int i = 0; i < Dropped; i++)
            Pending.Dequeue();
        return new
        {
            Queue = new Address(Pending),
            Cache = new Address(Profiles),
            Windows = new Address(Windows),
            First = new Address(Pending.Peek()),
            Groups = names,
        };
    }

    static Webhook Make(int id, Subscriber subscriber)
    {
        string tenant = new(id % 10 < 7 ? "acme" : id % 10 < 9 ? "globex" : "initech");
        var hook = id < Hooks + Dropped ? new Webhook { Tenant = tenant } : new SignedWebhook { Tenant = tenant, Signature = $"s{id}" };
        hook.Id = id;
        hook.State = (Delivery)(id % 3);
        hook.Subscriber = subscriber;
        hook.Body = new byte[200];
        hook.Window = new Window { First = id, Last = -id };
        hook.Created = new DateTime(2024, 3, 1, 12, 0, 0, DateTimeKind.Utc).AddHours(id);
        hook.Timeout = TimeSpan.FromSeconds(1.5);
        hook.Cost = 0.25m;
        hook.Tag = (id % 4) switch { 0 => null, 1 => id % 3, 2 => $"tag {id % 3}", _ => subscriber };
        return hook;
    }
}
