namespace Corpus;

/// <summary>Objects whose types are nested more deeply than heapscope follows them.</summary>
static class Nesting
{
    const int Depth = 100;

    static object[] Kept = [];

    [Scenario("nesting")]
    public static object Run()
    {
        Type box = typeof(string), cell = typeof(string), array = typeof(string);
        for (int i = 0; i < Depth; i++)
        {
            box = typeof(Box<>).MakeGenericType(box);
            cell = typeof(Cell<>).MakeGenericType(cell);
            array = array.MakeArrayType();
        }
        Kept = [Activator.CreateInstance(box)!, Array.CreateInstance(cell, 1),
            Array.CreateInstance(array, 1)];
        GC.Collect();
        return new { Kept = Kept.Select(kept => new Address(kept)).ToList() };
    }

    sealed class Box<T>
    {
        public T? Value { get; set; }
    }

    struct Cell<T>
    {
        public T Value { get; set; }
    }
}
