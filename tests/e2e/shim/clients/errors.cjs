// Prints the Node.js client's errors. The stack `dev` has resources, and `busy` is locked.
const { LocalWorkspace, Stack } = require("@pulumi/pulumi/automation");

const errorOf = (action) =>
    action.then(
        () => null,
        (error) => [error.name, error.message],
    );

async function crash() {
    throw new Error("a mistake");
}

async function main() {
    const workspace = await LocalWorkspace.create({ workDir: "." });
    const seen = {
        missing: await errorOf(Stack.select("nope", workspace)),
        existing: await errorOf(Stack.create("dev", workspace)),
        locked: await errorOf((await Stack.select("busy", workspace)).up()),
        crash: await errorOf((await Stack.select("dev", workspace)).up({ program: crash })),
    };
    console.log(JSON.stringify(seen));
}

main();
