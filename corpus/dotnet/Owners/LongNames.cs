using Corpus;

namespace Owners;

sealed class EnvelopeOfAMessageThatAwaitsItsAcknowledgement<TFirst, TSecond>
{
    readonly byte[] body = new byte[Order.Each];
}

static class RegistryOfEverythingThatWasEverSentToAnyone<T> where T : new()
{
    static readonly List<T> Sent = [], Resent = [], Returned = [];

    public static void Send(int id)
    {
        Sent.Add(new T());
        Resent.Add(new T());
        Returned.Add(new T());
    }
}

/// <summary><c>long-names</c>: three leaks of a type whose name is longer than a verdict.</summary>
static class LongNames
{
    [Scenario("long-names")]
    public static object Run()
    {
        Nest<Order>(5);
        return new { Leaks = 3 };
    }

    static void Nest<T>(int levels) where T : new()
    {
        if (levels == 0)
            Order.Repeat(RegistryOfEverythingThatWasEverSentToAnyone<T>.Send);
        else
            Nest<EnvelopeOfAMessageThatAwaitsItsAcknowledgement<T, T>>(levels - 1);
    }
}
