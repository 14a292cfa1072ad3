namespace Owners;

/// <summary><see cref="Count"/> of them are large enough to be a suspect.</summary>
sealed class Order
{
    public const int Count = 6000, Each = 1000;

    readonly byte[] body = new byte[Each];

    public static void Repeat(Action<int> work)
    {
        for (int i = 0; i < Count; i++)
            work(i);
    }
}
