using System.Text;
using Corpus;

namespace Leaks;

sealed class Account(string marker, long number)
{
    readonly string password = new(marker + "-string");
    readonly byte[] key = Encoding.ASCII.GetBytes((marker + "-bytes").PadRight(Plant.Each));
    readonly long balance = number;
    readonly Exception failure = new(marker + "-exception");
}

/// <summary><c>secrets MARKER NUMBER</c>: a leak that has them in all that a report looks at.</summary>
static class Secrets
{
    static readonly Dictionary<string, Account> Accounts = [];
    static string Large;

    [Scenario("secrets")]
    public static object Run(string[] args)
    {
        Plant.Repeat(i => Accounts.Add($"{args[0]}-key-{i}", new Account(args[0], long.Parse(args[1]))));
        Large = string.Concat(Enumerable.Repeat(args[0], 100_000));
        Planted.OnParkedThread(() => Thread.CurrentThread.Name = args[0]);
        return new { Root = "Leaks.Secrets.Accounts" };
    }
}
