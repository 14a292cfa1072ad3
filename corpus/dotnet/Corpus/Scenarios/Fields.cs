using System.Runtime.CompilerServices;

namespace Corpus;

class Animal
{
    public long Legs = 4;
    public string Name = "Rex";
}

sealed class Dog : Animal
{
    public bool Friendly = true;
    public short Depth = -12;
    public int Age = 7;
    public double Weight = 12.5;
    public object Owner = new Outer();
    public object Nothing;
}

/// <summary>One object with inherited fields of many kinds, and where each lies in it.</summary>
static class Fields
{
    static Dog Pet;

    [Scenario("fields")]
    public static object Run()
    {
        Pet = new Dog();
        return new
        {
            Address = new Address(Pet),
            Name = new Address(Pet.Name),
            Owner = new Address(Pet.Owner),
            Offsets = new Dictionary<string, long>
            {
                ["Legs"] = Offset(ref Pet.Legs),
                ["Name"] = Offset(ref Pet.Name),
                ["Friendly"] = Offset(ref Pet.Friendly),
                ["Depth"] = Offset(ref Pet.Depth),
                ["Age"] = Offset(ref Pet.Age),
                ["Weight"] = Offset(ref Pet.Weight),
                ["Owner"] = Offset(ref Pet.Owner),
                ["Nothing"] = Offset(ref Pet.Nothing),
            },
        };
    }

    /// <summary>From the object's start. A box's value is the first thing after the method table.</summary>
    static long Offset<T>(ref T field) =>
        IntPtr.Size + Unsafe.ByteOffset(ref Unsafe.As<StrongBox<byte>>(Pet).Value, ref Unsafe.As<T, byte>(ref field));
}
