using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;

namespace Corpus.Unusual;

sealed class Item;
sealed class GuestItem;

struct Inner<T>
{
    public short Tag;
    public T Value;
}

sealed class Nest<T>
{
    public Inner<KeyValuePair<long, T>> Deep;
    public Guid? Maybe;
    public (int, string[]) Tuple;
}

static class Generic<T>
{
    public static GuestItem[] Items;
}

/// <summary>Runs in a collectible copy of this assembly that was loaded from memory.</summary>
static class Guest
{
    [ThreadStatic] static GuestItem[] PerThread;

    public static object[] Start() =>
    [
        PerThread = Planted.Many<GuestItem>(70),
        Generic<GuestItem>.Items = Planted.Many<GuestItem>(80),
    ];
}

/// <summary>Types and statics that ordinary code does not have.</summary>
static class Oddities
{
    static readonly List<object> Kept = [];

    [Scenario("unusual")]
    static unsafe object Run()
    {
        var nest = new Nest<string>
        {
            Deep = new() { Tag = 7, Value = new(1234, "deep") },
            Maybe = Guid.Empty,
            Tuple = (56, []),
        };
        Kept.Add(nest);
        return new
        {
            Names = new Dictionary<string, Address>
            {
                ["System.Int32*[]"] = Keep(new int*[3]),
                ["System.Void**[]"] = Keep(new void**[3]),
                ["Corpus.Unusual.Item[*]"] = Keep(Array.CreateInstance(typeof(Item), [2], [5])),
                ["System.Nullable<System.DayOfWeek>[,]"] = Keep(new DayOfWeek?[2, 2]),
                ["Emitted.Lasting"] = Keep(Emit("Lasting", AssemblyBuilderAccess.Run)),
                ["Emitted.Crowded"] = Keep(Emit("Crowded", AssemblyBuilderAccess.Run, constants: 5000)),
                ["Emitted.Passing"] = Keep(Emit("Passing", AssemblyBuilderAccess.RunAndCollect)),
            },
            Nest = new Address(nest),
            Guest = Planted.OnParkedThread(StartGuest),
            Interned = Keep(null, string.Intern(new string('q', 77))),
            Thread = Planted.OnParkedThread(() => Thread.CurrentThread.Name = "Zählwerk"),
        };
    }

    static Address Keep(object kept, object shown = null)
    {
        Kept.Add(kept);
        return new Address(shown ?? kept);
    }

    /// <summary>Thousands of constants make the metadata outgrow its 16-bit indexes.</summary>
    static object Emit(string name, AssemblyBuilderAccess access, int constants = 0)
    {
        var builder = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), access)
            .DefineDynamicModule(name).DefineType("Emitted." + name, TypeAttributes.Public);
        for (int i = 0; i < constants; i++)
            builder.DefineField($"ConstantWithALongName{i}", typeof(int), FieldAttributes.Static | FieldAttributes.Literal)
                .SetConstant(i);
        builder.DefineField("Shared", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        builder.DefineField("Own", typeof(object), FieldAttributes.Public);
        var type = builder.CreateType();
        var made = Activator.CreateInstance(type);
        type.GetField("Shared").SetValue(null, Planted.Many<Item>(60));
        return made;
    }

    static Dictionary<string, Address> StartGuest()
    {
        var context = new AssemblyLoadContext("guest", isCollectible: true);
        using var image = File.OpenRead(typeof(Guest).Assembly.Location);
        var guest = context.LoadFromStream(image).GetType(typeof(Guest).FullName);
        var made = (object[])guest.GetMethod(nameof(Guest.Start)).Invoke(null, null);
        Kept.Add(context);
        var answers = new Dictionary<string, Address>
        {
            ["Corpus.Unusual.Guest.PerThread"] = new(made[0]),
            ["Corpus.Unusual.Generic<Corpus.Unusual.GuestItem>.Items"] = new(made[1]),
        };
        Array.Clear(made);
        return answers;
    }
}
